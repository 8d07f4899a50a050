"""Traces a model and writes its graph file, its weights and its source map."""

import os
import runpy

if __name__ == "__main__":
    runpy.run_path(os.path.join(os.path.dirname(__file__), "launch.py"))["launch"]("export")
