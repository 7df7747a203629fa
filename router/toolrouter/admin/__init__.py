"""What the owner sees: the console, the records behind it, logs and metrics."""
