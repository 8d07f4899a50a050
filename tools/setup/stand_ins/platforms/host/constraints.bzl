"""The one kind of host that the locks cover."""

HOST_CONSTRAINTS = ["@platforms//cpu:x86_64", "@platforms//os:linux"]
