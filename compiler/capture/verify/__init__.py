"""Compares a written graph with eager PyTorch. It imports no tracing code, and patches nothing."""
