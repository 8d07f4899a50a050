"""Decides which traces to make, so that they cover every size and every order of calls."""
