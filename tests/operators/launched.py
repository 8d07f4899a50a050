"""Runs a module, such as pytest, in a process that has started as a build's capture does.

Usage: python -m tests.operators.launched MODULE [ARGUMENT...]
"""

import json
import os
import runpy
import sys

_CALLERS = "INGOT_CALLERS_ENVIRONMENT"
# Holds the variables that the launcher set, which runners.capture puts back while it runs.
BUILDS = "INGOT_BUILDS_ENVIRONMENT"


def main() -> None:
    # The launcher starts this file again, in its own environment.
    callers = json.loads(os.environ.setdefault(_CALLERS, json.dumps(dict(os.environ))))
    sys.path[:0] = callers["PYTHONPATH"].split(os.pathsep)
    from compiler.capture.launch import prepare

    prepare("export")
    from compiler.capture.base.private_api import check_private_api

    check_private_api()
    # Eager needs Dynamo and the GPU, and the commands that tests start must launch themselves.
    del os.environ[_CALLERS]
    builds = json.dumps(dict(os.environ.items() - callers.items()))
    os.environ.clear()
    os.environ.update(callers | {BUILDS: builds})
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
