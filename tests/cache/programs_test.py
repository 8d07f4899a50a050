"""Whole programs in the cache, through the compile action of the rules."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tests.cache.fake_http_cache import FakeHttpCache
from tests.cache.harness import User

COMPILE = Path(os.environ["INGOT_COMPILE"]).absolute()
IR = """weight f32[8]
func<s0 in 1..64>(%0: f32[s0, 8]) {
  %1 = weight<0>() : f32[8]
  %2 = reshape(%1) : f32[1, 8]
  %3 = broadcast(%2) : f32[s0, 8]
  %4 = add(%0, %3) : f32[s0, 8]
  return(%4)
}
"""
# This has no kernel, so a miss costs next to nothing.
EMPTY = "func<s0 in 1..64>(%0: f32[s0, 8]) {\n  return()\n}\n"
LATE = """weight f32[8]
func<s0 in 1..64, late s1 in 0..9>(%0: f32[s0, 8]) {
  %1 = fill() "3" : i64[]
  %2 = extent(%1) : bool[s1, 0]
  return(%0)
}
"""
PRODUCTS = """weight f32[64, 64]
weight f32[64, 64]
func<s0 in 1..64>(%0: f32[s0, 64]) {
  %1 = weight<0>() : f32[64, 64]
  %2 = weight<1>() : f32[64, 64]
  %3 = matmul(%0, %1) : f32[s0, 64]
  %4 = matmul(%3, %2) : f32[s0, 64]
  return(%4)
}
"""
GUARDS = ("eq(mod(s0, 2), 0)", "eq(mod(s0, 3), 0)")


def graph(
    ir: str = IR, name: str = "old", guards: tuple[str, ...] = GUARDS, trains: bool = False
) -> dict[str, Any]:
    """Every name in it is made from `name`."""
    structure = {
        "arguments": [[f"{name}_x", {"tensor": 0}]],
        "result": {"dict": [[f'{name} "key"', {"tensor": 0}]]},
    }
    variant = {
        "function": 0,
        "signature": f"{name}({name}_x: f32[{name}_B, 8])",
        "dims": [f"{name}_B"],
        "inputs": [{"name": f"{name}_x"}],
        "guards": [{"holds": holds, "text": f"{name} {{}} {i}"} for i, holds in enumerate(guards)],
        "structure": structure,
    }
    weights = [
        {"kind": "parameter", "names": [f"{name}.w{i}", f"{name}.tied{i}"], "trainable": trains}
        for i in range(ir.count("weight f32"))
    ]
    entry = {"name": f"{name}.saving" if trains else name, "differentiate": trains}
    return {
        "ir": ir,
        "weights": weights,
        "entries": [entry | {"variants": [variant]}],
        "loading": {"ignored": [f"{name}.ignored"]},
    }


@dataclass
class Compiled:
    code: bytes
    header: bytes
    warnings: str


def compile_graph(
    user: User, graph: dict[str, Any], *flags: str, tool: Path = COMPILE, **variables: str | Path
) -> Compiled:
    (user.home / "graph").write_text(json.dumps(graph))
    command = [tool, "--graph=graph", "--out-code=code", "--out-header=header", "--symbol=model"]
    environment = {"INGOT_CLANG_ENV": os.environ["INGOT_CLANG_ENV"]}
    done = subprocess.run(
        [*command, "--class-name=Model", "--cpu-variant=avx2", *flags],
        cwd=user.home,
        env=user.environment | environment | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    code, header = ((user.home / name).read_bytes() for name in ("code", "header"))
    return Compiled(code, header, done.stderr)


def remote(user: User, fake: FakeHttpCache) -> str:
    patience = {"timeout_seconds": 60, "upload_wait_seconds": 60, "retries": 0}
    user.configure(remotes={fake.url: patience})
    return f"--remote-cache={fake.url}"


@pytest.mark.parametrize("trains", [False, True])
def test_a_hit_has_the_new_names_and_the_cold_bytes(user: User, trains: bool) -> None:
    compile_graph(user, graph(trains=trains))
    renamed = graph(name="fresh", trains=trains)
    hit = compile_graph(user, renamed)
    assert user.stats()["program_hits"] == 1
    assert hit == compile_graph(user, renamed, "--cache=none")
    assert b"old_" not in hit.code + hit.header and b"old." not in hit.code + hit.header
    for text in (b"fresh_x.shape[0] = {} is outside", b"fresh { } 1 does not hold for fresh_B"):
        assert text in hit.code
    assert b'"fresh \\"key\\""' in hit.code and b"fresh.tied0" in hit.code
    assert (b"fresh.backward_weights(fresh_x, grad_output_0, saved)" in hit.code) == trains
    assert (b'{"of":"fresh.w0"' in hit.code) == trains


def test_each_part_of_the_key_misses(user: User, tmp_path: Path) -> None:
    def hits(graph: dict[str, Any], *flags: str, **others: Any) -> bool:
        before = user.stats()["program_hits"]
        compile_graph(user, graph, *flags, **others)
        return bool(user.stats()["program_hits"] > before)

    def lock(name: str) -> Path:
        (tmp_path / name).write_text(name)
        return tmp_path / name

    rebuilt = Path(shutil.copyfile(COMPILE, tmp_path / "compile"))
    rebuilt.chmod(0o755)
    base = graph(EMPTY)
    assert not hits(base)
    assert hits(base, tool=rebuilt)
    with rebuilt.open("ab") as file:
        file.write(b"another version")
    assert not hits(base, tool=rebuilt)
    assert not hits(base, INGOT_CLANG_ENV=lock("clang"))
    assert not hits(base, "--cpu-variant=baseline")
    assert not hits(graph(EMPTY.replace("return()", "return(%0)")))
    assert not hits(graph(EMPTY.replace("1..64", "1..65")))
    assert not hits(graph(EMPTY, guards=GUARDS[:1]))
    # Neither hash sees these.
    assert not hits(graph(EMPTY, guards=GUARDS[::-1]))
    assert not hits(graph(LATE))
    assert not hits(graph(LATE.replace("0..9", "0..8")))

    cuda = {"INGOT_CUDA_ENV": lock("cuda")}
    (tmp_path / "tiles").write_text("any f32 large 64 64 16 2 1\n")
    assert not hits(base, "--cuda-arch=sm_90", **cuda)
    assert hits(base, "--cuda-arch=sm_90", **cuda)
    assert not hits(base, "--cuda-arch=sm_90", INGOT_CUDA_ENV=lock("nvrtc"))
    for flag in ("arch=sm_80", "tf32", "blas", f"tiles={tmp_path}/tiles"):
        assert not hits(base, "--cuda-arch=sm_90", f"--cuda-{flag}", **cuda)


def test_quantizing_is_keyed_by_the_weights_that_it_takes(user: User) -> None:
    def code(name: str, *flags: str) -> bytes:
        return compile_graph(user, graph(PRODUCTS, name), *flags).code

    exempt = "--quantize=int8", "--quantize-except=old.w0"
    options = [(), ("--quantize=int8",), ("--quantize=int4",), exempt]
    assert len({code("old", *flags) for flags in options}) == len(options)
    assert user.stats()["program_hits"] == 0
    code("fresh", "--quantize=int8", "--quantize-except=fresh.tied0")
    assert user.stats()["program_hits"] == 1


def test_other_arithmetic_has_the_same_header(user: User) -> None:
    first, second = (compile_graph(user, graph(IR.replace("add", op))) for op in ("add", "mul"))
    assert first.header == second.header and first.code != second.code


def test_a_teammate_hits_and_a_hit_refills_the_server(
    new_user: Callable[[], User], fake: FakeHttpCache
) -> None:
    author, teammate = new_user(), new_user()
    cold = compile_graph(author, graph(), remote(author, fake))
    uploaded = dict(fake.entries)
    assert len(fake.paths("ac")) == author.stats()["compiled"] + 1
    fake.entries.clear()
    assert compile_graph(author, graph(), remote(author, fake)) == cold
    assert author.stats()["program_hits"] == 1 and fake.entries == uploaded
    assert compile_graph(teammate, graph(), remote(teammate, fake)) == cold
    stats = teammate.stats()
    assert (stats["program_hits"], stats["compiled"], stats["remote_hits"]) == (1, 0, 1)


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_or_lost_entry_costs_only_time(
    new_user: Callable[[], User], fake: FakeHttpCache, is_lost: bool
) -> None:
    author = new_user()
    cold = compile_graph(author, graph(), remote(author, fake))
    intact = dict(fake.entries)
    # The two largest blobs are the program and its kernel.
    for path in sorted(fake.paths("cas"), key=lambda path: len(intact[path]))[-2:]:
        if is_lost:
            del fake.entries[path]
        else:
            fake.entries[path] = intact[path][:-1] + bytes([intact[path][-1] ^ 1])
        reader = new_user()
        again = compile_graph(reader, graph(), remote(reader, fake))
        assert (again.code, again.header) == (cold.code, cold.header)
        assert again.warnings.count("\n") == (not is_lost)
        stats = reader.stats()
        assert stats["program_hits"] == stats["compiled"]  # Exactly one of the two was a hit.
        assert fake.entries == intact


def test_a_failing_cache_warns_once(user: User, fake: FakeHttpCache) -> None:
    fake.fault = "500"
    assert compile_graph(user, graph(), remote(user, fake)).warnings.count("\n") == 1
    assert compile_graph(user, graph(), "--cache=/dev/null/cache").warnings.count("\n") == 1
