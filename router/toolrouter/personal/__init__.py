"""The service as one person's own assistant: memory, reminders and conversation summaries."""
