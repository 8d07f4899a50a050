"""Compares a graph file with its model in eager PyTorch."""

import os
import runpy

if __name__ == "__main__":
    launch = runpy.run_path(os.path.join(os.path.dirname(__file__), "launch.py"))["launch"]
    launch("verify")
