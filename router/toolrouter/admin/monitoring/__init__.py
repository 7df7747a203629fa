"""What an operator sees of the answers: a log line for each, and metrics for the owner."""
