"""Putting a suite's questions to the real loop."""
