"""Gives a model of transformers the entries that a generator calls. See docs/generation.md."""
