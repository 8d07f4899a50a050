"""Loads the user's sources, rewritten so that the tracer sees their loops and built-in calls."""
