"""Bazel's persistent worker, which runs each request in a fork and in a sandbox of its own."""
