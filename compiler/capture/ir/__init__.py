"""The IR as capture builds it."""
