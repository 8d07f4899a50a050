"""Checks Ingot against eager PyTorch on this machine's GPU, then times it beside its peers."""

import argparse
import copy
import gzip
import statistics
import sys
import tempfile
import time
import traceback
from pathlib import Path

import cases
import torch
from agreement import assert_agree, tensors_in
from workloads import WORKLOADS

import ingot

HERE = Path(__file__).resolve().parent


def load(name, model, device, scratch):
    path = scratch / f"{name}.ingot"
    path.write_bytes(gzip.decompress((HERE / f"{name}.ingot.gz").read_bytes()))
    program = ingot.load(path, device=device)
    program.load_state_dict(model.state_dict())
    return program


def passes(label, check, *arguments):
    try:
        check(*arguments)
    except Exception as error:
        print(f"WRONG  {label}\n{traceback.format_exc()}", flush=True)
        if "CUDA failed" in str(error):
            sys.exit(
                "check.py: after such a fault all calls fail; --suites and --models skip parts"
            )
        return False
    return True


def check_call(program, model, name, inputs, tensors):
    """The right answer is eager's on the CPU. Of three calls, the later ones replay a graph."""
    for _ in range(3):
        result = getattr(program, name)(*(x.to(tensors) for x in inputs))
        assert_agree([y.cpu() for y in tensors_in(result)], getattr(model, name), inputs)


def check_step(program, model, name, inputs, tensors):
    program.load_state_dict(model.state_dict())
    ours = cases.training_step(program, name, [x.to(tensors) for x in inputs])
    torch.testing.assert_close(ours, cases.training_step(model, name, inputs))


def check_suite(title, device, tensors, scratch):
    suite = cases.SUITES[title]
    model = suite.model()
    try:
        program = load(title, model, device, scratch)
    except ingot.Error as error:
        if "there is no cuBLASLt" not in str(error):
            raise
        print(f"{title}: SKIPPED, as {error}", flush=True)
        return True
    check = check_step if suite.trains else check_call
    outcomes = [
        passes(f"{name} {at}", check, program, model, name, case.inputs(at), tensors)
        for name, case in suite.cases.items()
        for at in case.sizes
    ]
    print(f"{title}: {sum(outcomes)} of {len(outcomes)} cases agree", flush=True)
    return all(outcomes)


def milliseconds(function, inputs, wait):
    """The median over 5 runs of back-to-back calls, each run lasting about 0.2 s."""

    def run(calls):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            function(*inputs)
        wait()
        return (time.perf_counter() - start) / calls

    run(3)
    calls = max(1, int(0.2 / run(3)))
    return 1e3 * statistics.median(run(calls) for _ in range(5))


def aot_inductor(model, inputs, scratch):
    from torch._inductor import aoti_compile_and_package, aoti_load_package

    exported = torch.export.export(model, tuple(inputs))
    path = str(Path(tempfile.mkdtemp(dir=scratch), "model.pt2"))
    aoti_compile_and_package(exported, package_path=path)
    return aoti_load_package(path)


PEERS = {
    "eager": lambda model, inputs, scratch: model,
    "torch.compile": lambda model, inputs, scratch: torch.compile(model),
    "aot-inductor": aot_inductor,
}


def time_peers(program, model, inputs, options, scratch):
    wait = torch.cuda.synchronize if options.device != "cpu" else lambda: None
    model, inputs = copy.deepcopy(model).to(options.device), [x.to(options.device) for x in inputs]
    ours = milliseconds(program.forward, inputs, wait)
    print(f"  {'ingot':14}{ours:10.3f} ms", flush=True)
    for name in options.peers:
        try:
            theirs = milliseconds(PEERS[name](model, inputs, scratch), inputs, wait)
        except Exception as error:
            print(f"  {name:14}failed: {error!r:.200}", flush=True)
        else:
            print(f"  {name:14}{theirs:10.3f} ms, {theirs / ours:.2f} times ours", flush=True)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--suites", nargs="*", choices=cases.SUITES, default=list(cases.SUITES))
    parser.add_argument("--models", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    if not hasattr(Exception, "add_note"):
        parser.error("this needs Python 3.11 or later")
    # Ingot does not round to TF32 unless asked, so neither may its peers.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    can_time = options.device == "cpu" or torch.cuda.is_available()
    tensors = options.device if can_time else "cpu"
    if not can_time:
        print("PyTorch sees no GPU: tensors pass through host memory, and timing is skipped.")
    elif options.device != "cpu":
        torch.cuda.set_device(torch.device(options.device).index or 0)
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        suites = [check_suite(title, options.device, tensors, scratch) for title in options.suites]
        right = {}
        for name in options.models:
            model, inputs = (make() for make in WORKLOADS[name])
            program = load(name, model, options.device, scratch)
            if passes(name, check_call, program, model, "forward", inputs, tensors):
                print(f"{name}: agrees", flush=True)
                right[name] = program, model, inputs
        # Times come last, as the peers compile each recurrence for minutes.
        for name in right if can_time else []:
            print(f"{name}:", flush=True)
            time_peers(*right[name], options, scratch)
    is_right = all(suites) and right.keys() == set(options.models)
    print("All that ran agrees with eager." if is_right else "Some results are WRONG: see above.")
    return 0 if is_right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ingot.Error as error:
        sys.exit(f"check.py: {error}")
