"""The agent: a decider picks tools, the guard checks each call, and the results are answered."""
