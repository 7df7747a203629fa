"""Pinned answers: the owner's own words, served with no model."""
