"""Keeps the model's loops and branches as the IR's."""
