"""Runs TorchScript graphs on traced tensors and symbolic sizes.

Each graph becomes a Python function with one statement for each node, so that its loops, branches
and assertions are traced as the user's own are.
"""
