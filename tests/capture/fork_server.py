"""Starts one of capture's commands as a build does, and runs each request in a fork of it.

Usage: fork_server.py COMMAND [MODULE...]. Forking spares each request the import of PyTorch and of
the modules.
"""

import importlib
import json
import os
import runpy
import sys
import traceback

ROOT = os.path.abspath(os.path.join(os.path.dirname(__file__), "../.."))
# Another checkout's, for tools/compare-commits.
LAUNCH = os.environ.get("INGOT_LAUNCH") or os.path.join(ROOT, "compiler/capture/launch.py")


def run(main, request):
    os.chdir(request["folder"])
    log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.path[:0] = request["packages"]
    exec(request["prelude"], {})
    return main(request["arguments"])


def serve():
    if library := os.environ.get("INGOT_LIBRARY"):
        os.environ["INGOT_LIBRARY"] = os.path.abspath(library)
    sys.path.append(os.path.join(ROOT, "runtime/python"))
    main = runpy.run_path(LAUNCH)["prepare"](sys.argv[1])
    for module in sys.argv[2:]:
        importlib.import_module(module)
    for line in sys.stdin:
        if not (child := os.fork()):
            status = 99
            try:
                status = run(main, json.loads(line))
            except BaseException:
                traceback.print_exc()
            finally:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    serve()
