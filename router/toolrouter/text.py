"""Normalising text, and splitting it into sentences and terms."""

from toolrouter.knowledge.layout import sentences as split_sentences
from toolrouter.knowledge.words import content_terms, has_characters, terms
from toolrouter.knowledge.words import fold as normalize

__all__ = ["content_terms", "has_characters", "normalize", "split_sentences", "terms"]
