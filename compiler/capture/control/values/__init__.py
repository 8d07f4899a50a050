"""Branches that Python takes on values which only the running program has."""
