"""The last step of a question: wording its answer, and checking it."""
