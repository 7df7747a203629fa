"""Formats in which a small file can demand any amount of time and memory.

Each is opened in a process of its own, so these modules import nothing of the service.
"""
