"""Turning a file's bytes into a title and sections. `reader.read_document` is the way in."""
