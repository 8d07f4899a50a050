"""What Bazel's built-in Java rules load from Skylib, before any C++ is built."""

def bzl_library(name, srcs = [], deps = [], **kwargs):
    native.filegroup(name = name, srcs = srcs + deps, **kwargs)
