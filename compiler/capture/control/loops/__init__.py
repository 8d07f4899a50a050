"""Keeps a Python loop a loop, by tracing its body with a symbolic index."""
