"""Builds a model of this folder with a weights file, by the steps of `ingot build`."""

import os
import subprocess
from pathlib import Path

import ingot
from tests.capture import commands
from tests.operators import runners

ENTRY = "forward(x: f32[2, 4])"


def flags_for(make, entry=ENTRY):
    source = make.__module__.replace(".", "/") + ".py"
    model = f"--model={make.__module__}:{make.__name__}"
    return [f"--src={source}", model, f"--entry={entry}"]


def build(make, weights, *choice, entry=ENTRY, modules=()):
    """Returns the loaded program, or raises Refused."""
    folder, flags = Path(weights).parent / "built", [*flags_for(make, entry), "--import-root=."]
    weights_flags = [f"--weights={weights}", *choice]
    state_dict = folder / "state_dict"
    built = commands.build(
        flags,
        folder,
        export_flags=["--external-weights", f"--out-state-dict={state_dict}", *weights_flags],
        verify_flags=[f"--state-dict={state_dict}"],
        inside=commands.ROOT,
        modules=modules,
    )
    assert built.verdict["calls"] and not built.verdict["skipped"]
    target = ["--cpu-variant", runners.best_cpu(), "--cache", runners.kernel_cache()]
    runners.run_tool(
        "INGOT_COMPILE", "--graph", folder / "graph", "--out-code", folder / "code", *target
    )
    parts = [f"--code={folder}/code", f"--captured-weights={folder}/weights", *weights_flags]
    command = [os.environ["INGOT"], "pack", *parts, f"--out={folder}/program"]
    if (packing := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise commands.Refused(packing.stderr)
    return ingot.load(folder / "program")


def ingot_build(make, weights, *flags):
    """Runs the command itself. The program is beside the weights."""
    command = [os.environ["INGOT"], "build", *flags_for(make), f"--weights={weights}", *flags]
    command += [f"--cpu-variant={runners.best_cpu()}", f"--cache={runners.kernel_cache()}"]
    command += ["-o", Path(weights).with_name("program")]
    environment = runners.command_environment()
    return subprocess.run(command, capture_output=True, text=True, env=environment)
