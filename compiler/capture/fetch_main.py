"""Downloads Hub models. Unlike the other commands, it keeps the user's environment and network."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    package = sys.modules["ingot_capture"] = types.ModuleType("ingot_capture")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.exit(importlib.import_module("ingot_capture.cli.fetch").main(sys.argv[1:]))
