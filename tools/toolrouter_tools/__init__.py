"""The tools that come with toolrouter, written against its public API alone."""
