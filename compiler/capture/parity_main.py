"""Compares a compiled program with its model in eager PyTorch."""

import os
import runpy

if __name__ == "__main__":
    launch = runpy.run_path(os.path.join(os.path.dirname(__file__), "launch.py"))["launch"]
    launch("parity", keep=("INGOT_CLANG_ENV", "INGOT_LIBRARY", "PYTHONPATH"))
