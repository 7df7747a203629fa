"""Reading, running and scoring a suite of test questions, for `toolrouter eval`."""
