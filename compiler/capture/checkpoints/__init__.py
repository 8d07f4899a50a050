"""Weights files in Python: for models whose own code loads them, and for the parity test."""
