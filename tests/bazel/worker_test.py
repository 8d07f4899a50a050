"""Capture's worker gives each action what a new Python in Bazel's sandbox has."""

import json
import re

from workspace import Invocation, Workspace

CAPTURE_ONLY = ("--output_groups=graph", "--norun_validations")
SANDBOXED = "--strategy=IngotCapture=sandboxed"
# A worker's flags are part of its identity, so this test has one that no other has used.
ONE_WORKER = ("--jobs=1", "--worker_extra_flag=IngotCapture=--alone")

LITTERER = """
import builtins, os, random, subprocess, sys, tempfile
import helper, numpy, torch, yaml

def build():
    builtins.litter = os.environ["LITTER"] = "left"
    sys.path.append("/litter")
    torch.nn.Linear.reset_parameters = lambda self: [p.data.zero_() for p in self.parameters()]
    random.random(), numpy.random.rand(), torch.rand(9)
    for folder in (tempfile.gettempdir(), "."):
        subprocess.run(["touch", f"{folder}/litter"], check=True)
    subprocess.Popen(["sleep", "987"], start_new_session=True)
    os.umask(0o077)
    return torch.nn.Linear(3, helper.WIDTH)
"""

OBSERVER = """
import builtins, glob, json, os, random, socket, subprocess, sys, tempfile
import helper, numpy, torch

def build():
    seen = {
        "builtins": hasattr(builtins, "litter"),
        "environment": sorted(os.environ),
        "files": sorted(glob.glob("litter") + glob.glob("observer/*")),
        "imported": sorted(name for name in sys.modules if not name.startswith("ingot_capture")),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "path": sys.path,
        "sleeps": any("987" in open(f).read().split("\\0") for f in glob.glob("/proc/*/cmdline")),
        "temporary": os.path.exists(f"{tempfile.gettempdir()}/litter"),
        "umask": os.umask(0o022),
        "writes_source": os.access(os.path.realpath(__file__), os.W_OK),
    }
    print("seen:", json.dumps(seen), file=sys.stderr)
    linear, scale = torch.nn.Linear(3, helper.WIDTH), random.random() + numpy.random.rand()
    return torch.nn.Sequential(linear, torch.nn.LeakyReLU(scale))
"""


def capture(workspace: Workspace, package: str, *flags: str) -> Invocation:
    workspace.output(f"{package}/_ingot/model/graph.ir").unlink(missing_ok=True)
    return workspace.attempt("build", *CAPTURE_ONLY, *flags, f"//{package}:model")


def runner(build: Invocation) -> str:
    (action,) = build.exports()
    return action.runner


def test_nothing_passes_from_one_capture_to_the_next(consumer: Workspace) -> None:
    for package, source, width in (("litterer", LITTERER, 5), ("observer", OBSERVER, 2)):
        entries = ["forward(\n    input: f32[1, 3]\n)"]
        attributes = {"srcs": ["model.py", "helper.py"], "data": ["größe.txt"], "entries": entries}
        consumer.declare(package, source, **attributes)
        consumer.write(f"{package}/helper.py", f"WIDTH = {width}\n")
        consumer.write(f"{package}/größe.txt", "")
    consumer.write("observer/undeclared.txt", "")

    def observe(*flags: str) -> tuple[str, dict[str, object], dict[str, bytes]]:
        build = capture(consumer, "observer", *flags)
        assert build.status == 0, build.stderr
        folder = consumer.output("observer/_ingot/model")
        files = [file for file in folder.iterdir() if file.suffix != ".params"]
        seen = json.loads(re.findall("seen: (.*)", build.stderr)[0])
        return runner(build), seen, {file.name: file.read_bytes() for file in files}

    littering = capture(consumer, "litterer", *ONE_WORKER)
    assert (littering.status, runner(littering)) == (0, "worker"), littering.stderr
    (forked, seen, written), (fresh, *expected) = observe(*ONE_WORKER), observe(SANDBOXED)
    assert (forked, fresh.partition("-")[2]) == ("worker", "sandbox")
    assert [seen, written] == expected
    assert seen["files"] == ["observer/größe.txt", "observer/helper.py", "observer/model.py"]
    assert sorted(written) == ["captured.safetensors", "graph.ir", "source_map.json"]


def test_a_crash_reads_the_same(consumer: Workspace) -> None:
    """bad_input_test.py has the refusals."""
    body = "os.write(2, b'last words\\n'), os.kill(os.getpid(), 9)"
    consumer.declare("failing", f"import os\ndef build():\n    {body}\n")
    forked, fresh = capture(consumer, "failing"), capture(consumer, "failing", SANDBOXED)
    assert (forked.status, runner(forked)) == (1, "worker")
    assert forked.messages() == fresh.messages()
    assert "last words" in forked.messages()[0]
    causes = [re.findall(r"failed: \((.*?)\)", build.stderr) for build in (forked, fresh)]
    assert causes[0] == causes[1] != []


def test_a_targets_own_package_comes_before_one_that_the_worker_imported(
    consumer: Workspace,
) -> None:
    source = "import gmpy2\ndef build():\n    return lambda x: x\n"
    consumer.declare("shadowing", source, deps=["//packages"])
    # sympy uses this package if it can.
    consumer.write("packages/site/gmpy2.py", "raise ImportError('the target has its own')\n")
    consumer.write("packages/site/gmpy2-1.dist-info/METADATA", "Name: gmpy2\n")
    consumer.write(
        "packages/BUILD.bazel",
        'load("@rules_python//python:defs.bzl", "py_library")\n'
        'py_library(name = "packages", srcs = ["site/gmpy2.py"], data = glob(["site/*/*"]),\n'
        '    imports = ["site"], visibility = ["//visibility:public"])\n',
    )
    build = capture(consumer, "shadowing")
    assert runner(build) == "worker"
    assert "the target has its own" in build.messages()[0]
