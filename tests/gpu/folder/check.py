"""Checks Ingot against eager PyTorch on this machine's GPU, then times it beside its peers.

A command stops at its deadline. The next one with the same --output goes on from there.
Exit status: 0 if all is done with no fault, 1 after a fault, 2 for wrong usage, 3 if work is left.
"""

import argparse
import contextlib
import hashlib
import signal
import sys
import time
from pathlib import Path

from tests.gpu.folder import results as reports
from tests.gpu.folder.results import Results
from tests.gpu.folder.supervisor import OutOfTime, Supervisor
from tests.gpu.folder.tasks import STAGES, Manifest, Task, add_filters, chosen

HERE = Path(__file__).resolve().parent
SECONDS = 450
# Then the cause is likely a common one, and each further try would cost a new process.
MOST_CRASHES_IN_A_ROW = 5


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"default: {' '.join(STAGES)}")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--output", type=Path, default=HERE / "results", help="a folder")
    parser.add_argument("--seconds", type=float, default=SECONDS, help="the deadline")
    add_filters(parser)
    return parser


def fingerprint() -> str:
    """Changes with the code that is checked."""
    digest = hashlib.sha256()
    for path in sorted([*HERE.glob("*.ingot.gz"), HERE / "libingot.so"]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def run(tasks: list[Task], supervisor: Supervisor, results: Results) -> None:
    crashes = 0
    with contextlib.suppress(OutOfTime), contextlib.closing(supervisor.run(tasks)) as outcomes:
        for task, outcome in outcomes:
            results.add(task, outcome)
            print(reports.line_of(task.name, outcome), flush=True)
            crashes = crashes + 1 if outcome.status == "failed" and outcome.ends_worker else 0
            if crashes == MOST_CRASHES_IN_A_ROW:
                print(f"Stopping, as {crashes} tasks in a row have crashed.")
                return


def main() -> int:
    start = time.monotonic()
    parser = make_parser()
    options = parser.parse_args()
    if not hasattr(Exception, "add_note"):
        parser.error("this needs Python 3.11 or later")
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {unknown.pop()}; there are: {' '.join(STAGES)}")
    tasks = Manifest.read(HERE).tasks
    wanted = [t for t in chosen(tasks, parser, options) if t.stage in (options.stages or STAGES)]
    if not wanted:
        parser.error("this chooses no task")
    output = options.output.resolve()
    try:
        output.mkdir(parents=True, exist_ok=True)
        results = Results(output / "results.json", f"{fingerprint()} on {options.device}")
    except (OSError, ValueError) as error:
        parser.error(f"cannot keep results in {output}: {error}; name another --output")

    def left() -> list[Task]:
        return [task for task in wanted if task.name not in results.outcomes]

    # So that the worker ends too.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    deadline = start + options.seconds
    run(left(), Supervisor(HERE, options.device, output / "workers.log", deadline), results)

    print(f"\n{reports.summary(results, tasks)}\nAll results are in {results.path}.")
    if table := results.tile_table():
        (output / "tile_table.inc").write_text(table)
        print("Beside it, tile_table.inc has the fastest tiles, to add to that of compiler/cuda.")
    if left():
        stages = " ".join(dict.fromkeys(task.stage for task in left()))
        print(f"{len(left())} tasks are left. To go on, run this again, or name stages: {stages}")
    if results.of_status("failed"):
        print(reports.faults(results))
        return 1
    print("All that ran agrees with eager." if results.of_status("passed") else "Nothing ran.")
    return 3 if left() else 0


if __name__ == "__main__":
    sys.exit(main())
