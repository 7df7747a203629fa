"""Static site generators: detecting one, and working out what it publishes at which URL."""
