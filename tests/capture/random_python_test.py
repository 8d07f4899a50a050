"""Random Python programs are right, or else capture refuses them before verification has to.

INGOT_SEEDS=first..last runs others.
"""

import collections
import os
import re
import shutil

import pytest

from tests.capture import commands, random_python
from tests.capture.expected import Expected
from tests.capture.harness import compare, load_source, runner

FIRST, LAST = map(int, os.environ.get("INGOT_SEEDS", "0..39").split(".."))


def outcome(seed, folder, packages):
    """How the program fared. It is compared at every size, and not only at the verifier's."""
    source, longest = random_python.program(seed)
    expected = Expected(dims={"T": (1, longest)}, at=range(1, longest + 1))
    try:
        built = commands.build_source(
            source, expected.entries, expected.dims, folder, packages=[packages]
        )
    except commands.Refused as refusal:
        kind = re.search(r"^ingot: model.py:\d+: .*\[(.*)\]$", str(refusal), re.MULTILINE)
        assert kind and kind[1] != "mismatch", refusal
        return kind[1]
    assert not built.verdict["skipped"], built.verdict
    compare(runner(built, folder), load_source(source, "random.py", False).forward, expected)
    return "right"


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_random_programs(tmp_path, monkeypatch, capsys):
    (tmp_path / "outside.py").write_text(random_python.LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    outcomes, failures = collections.Counter(), []
    for seed in range(FIRST, LAST + 1):
        try:
            outcomes[outcome(seed, tmp_path / "build", tmp_path)] += 1
        except Exception as error:
            body = random_python.program(seed)[0].removeprefix(random_python.HEADER)
            failures.append(f"seed {seed}: {error}\n{body}")
        shutil.rmtree(tmp_path / "build")
        capsys.readouterr()
    with capsys.disabled():
        print(f"\nSeeds {FIRST} to {LAST}: {dict(outcomes)}, {len(failures)} wrong")
    assert not failures, "\n".join(failures)
    assert outcomes["right"] > (LAST - FIRST) // 2
