"""The error that the rules for text show to users."""


class Refusal(Exception):
    """Ingot cannot reproduce this tokenizer or chat template exactly."""
