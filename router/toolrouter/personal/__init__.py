"""The service as one person's own assistant: memory, summaries, reminders and errands."""
