"""Checks finished traces, and writes them as a graph file."""
