"""The commands that capture a model, verify its graph, and test its program."""
