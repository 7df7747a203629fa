"""Parsing a file's bytes into a title and sections. The entry point is `reader.read_document`.

Most formats are converted to HTML first, which `outline` turns into sections of plain Markdown.
"""
