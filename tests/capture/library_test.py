"""State inside an installed library is refused if calls can tell, and is otherwise left alone."""

import importlib
import itertools
import re
import sys

import pytest
import torch

from compiler.capture.capture import capture
from compiler.capture.errors import Refusal
from tests.capture.harness import Expected, compare, count_of, load_source, runner

IMPORTS = (
    "import contextvars, ctypes, functools, itertools, logging, random, threading, time, "
    "warnings, weakref, numpy, torch\n"
)
CALLER = "import {library} as library\ndef forward(x):\n    y = x + 1\n    return {call}\n"
EXPECTED = Expected(at=(1, 2, 5))
_numbers = itertools.count()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package of these modules, which the first imports relatively. Returns its name."""
    monkeypatch.syspath_prepend(tmp_path)

    def installed(source, **modules):
        name = f"library_{next(_numbers)}"
        (tmp_path / name).mkdir()
        for module, text in {"__init__": source, **modules}.items():
            (tmp_path / name / f"{module}.py").write_text(IMPORTS + text)
        importlib.invalidate_caches()
        return name

    yield installed
    for name in [name for name in sys.modules if name.startswith("library_")]:
        del sys.modules[name]


def calling(library, call="library.f(y)", rewritten=True):
    return load_source(CALLER.format(library=library, call=call), "caller.py", rewritten).forward


def refusal_of(model):
    with pytest.raises(Refusal) as raised:
        capture(model, EXPECTED.entries, EXPECTED.dims)
    return raised.value.message("")


# None of these shows before its thousandth call.
LATE = "    return x if {} < 1000 else -x\n".format
COUNTERS = {
    "global": "n = 0\ndef f(x):\n    global n\n    n += 1\n" + LATE("n"),
    "list": "calls = []\ndef f(x):\n    calls.append(1)\n" + LATE("len(calls)"),
    "class": "class C:\n    n = 0\ndef f(x):\n    C.n += 1\n" + LATE("C.n"),
    "attribute": "def f(x):\n    f.n += 1\n" + LATE("f.n") + "f.n = 0\n",
    "default": "def f(x, n=[0]):\n    n[0] += 1\n" + LATE("n[0]"),
    "method's default": "class C:\n  def __call__(self, x, n=[0]):\n    n[0] += 1\n"
    + LATE("n[0]")
    + "f = C()\n",
    "object": "class C:\n    pass\nc = C()\nc.n = 0\ndef f(x):\n    c.n += 1\n" + LATE("c.n"),
    "closure": "def make(n):\n  def f(x):\n    nonlocal n\n    n += 1\n"
    + LATE("n")
    + "  return f\nf = make(0)\n",
    "other module": "from . import state\ndef f(x):\n    state.n += 1\n" + LATE("state.n"),
    "late import": "def f(x):\n    from .state import count\n" + LATE("count()"),
    "thread": "t = threading.local()\nt.n = 0\ndef f(x):\n    t.n += 1\n" + LATE("t.n"),
    "singleton": "@functools.cache\ndef one():\n    return [0]\ndef f(x):\n    one()[0] += 1\n"
    + LATE("one()[0]"),
    "bounded singleton": "@functools.lru_cache(1)\ndef one():\n    return {'n': 0}\n"
    "def f(x):\n    one()['n'] += 1\n" + LATE("one()['n']"),
    "iterator": "numbers = itertools.count()\ndef f(x):\n" + LATE("next(numbers)"),
    "generator": "g = numpy.random.default_rng(0)\ndef f(x):\n" + LATE("g.random() * 1001"),
    "first call": "first = True\ndef f(x):\n    global first\n    y, first = x * first, False\n"
    "    return y\n",
}
STATE = "n = 0\ndef count():\n    global n\n    n += 1\n    return n\n"


@pytest.mark.parametrize("kind", COUNTERS)
def test_state_is_refused_at_both_lines(kind, install):
    message = refusal_of(calling(install(COUNTERS[kind], state=STATE)))
    assert re.match(r"ingot: caller.py:4: this line changes .*register_buffer", message), message
    assert re.search(r"A library does that, at library_\d+/\w+\.py:\d+", message), message


def test_the_user_changes_a_librarys_state(install):
    model = calling(install("calls = []\n"), "library.calls.append(1) or y")
    assert re.match(r"ingot: caller.py:4: .* library_\d+\.calls with every call", refusal_of(model))


def test_a_model_that_is_all_the_librarys(install):
    library = importlib.import_module(install(STATE + "def f(x):\n    return x * count()\n"))
    assert re.match(r"ingot: library_\d+/__init__.py:5: this line changes", refusal_of(library.f))


HIDDEN = {
    "C": "rand = ctypes.CDLL(None).rand\ndef f(x):\n    return x * rand()\n",
    "clock": "def f(x):\n    return x * time.perf_counter_ns()\n",
    "new generator": "def f(x):\n    return x * random.Random().random()\n",
    "new NumPy generator": "def f(x):\n    return x * numpy.random.default_rng().random()\n",
    "context": "v = contextvars.ContextVar('v', default=0)\n"
    "def f(x):\n    v.set(v.get() + 1)\n    return x * v.get()\n",
    "weak dict": "d = weakref.WeakKeyDictionary()\n"
    "def f(x):\n    d[f] = d.get(f, 0) + 1\n    return x * d[f]\n",
}


@pytest.mark.parametrize("kind", HIDDEN)
def test_hidden_state_shows_in_a_second_trace(kind, install):
    message = refusal_of(calling(install(HIDDEN[kind])))
    assert message.startswith("ingot: caller.py:4: forward computes something else"), message


HARMLESS = {
    "warns once": "warned = set()\ndef f(x):\n    if 'old' not in warned:\n"
    "        warned.add('old')\n        logging.getLogger(__name__).info('old')\n    return -x\n",
    "table": "table = {}\ndef f(x):\n    if 3 not in table:\n"
    "        table[3] = torch.arange(3.0)\n    return x * table[3]\n",
    "cache": "@functools.lru_cache\ndef ramp(n):\n    return torch.arange(n)\n"
    "def f(x):\n    return x * ramp(3)\n",
    "cache by size": "@functools.lru_cache\ndef ramp(n):\n    return torch.arange(n)[:, None]\n"
    "def f(x):\n    return x * ramp(x.shape[0])\n",
    "script": "@torch.jit.script\ndef g(x, gain: float):\n    if torch.jit.is_scripting():\n"
    "        x = -x\n    return x.long() * gain / x.size(0), x.long() * gain\n"
    "def f(x):\n    return g(x, 2)\n",
    "depth": "depth = 0\ndef f(x):\n    global depth\n    depth += 1\n    y = x * depth\n"
    "    depth -= 1\n    return y\n",
    "timer": "def f(x):\n    logging.debug('at %f', time.time())\n    return -x\n",
    "plug-in": "table = {}\ndef f(x):\n    from . import plugin\n    return table['f'](x)\n",
    "tensor": "total = torch.zeros(3)\ndef f(x):\n    global total\n"
    "    total = total + x[0]\n    return x * total\n",
}


@pytest.mark.parametrize("kind", HARMLESS)
def test_other_state_gives_eagers_results(kind, install, tmp_path):
    plugin = "from . import table\ntable['f'] = torch.sin\n"
    ours, eagers = (install(HARMLESS[kind], plugin=plugin) for _ in range(2))
    captured = capture(calling(ours), EXPECTED.entries, EXPECTED.dims)
    compare(runner(captured, tmp_path), calling(eagers, rewritten=False), EXPECTED)


def test_a_loop_carries_a_librarys_counter(install, tmp_path):
    source = STATE + "def reset():\n    global n\n    n = 0\n"
    call = "library.reset() or torch.stack([r if library.count() < 99 else -r for r in y])"
    call = call.replace("torch", "library.torch")
    captured = capture(calling(install(source), call), EXPECTED.entries, EXPECTED.dims)
    assert count_of(captured, "loop") == 1
    x = torch.ones(100, 3)
    assert runner(captured, tmp_path)("forward", {"x": x})[0][97:, 0].tolist() == [2, -2, -2]


def test_with_no_line_of_the_users_a_refusal_names_the_librarys(install):
    library = importlib.import_module(install("def f(x):\n    return x if x.sum() > 0 else -x\n"))
    assert re.match(r"ingot: library_\d+/__init__.py:3: Python needs a", refusal_of(library.f))


def test_an_operator_that_needs_the_fallback_has_the_librarys_line(install):
    library = importlib.import_module(install("def f(x):\n    return x.nonzero()\n"))
    assert re.match(r"ingot: library_\d+/__init__.py:3: the operator", refusal_of(library.f))


def test_an_error_in_a_library_has_its_line_and_the_users_names(install):
    library = importlib.import_module(install("def f(x):\n    return x + torch.ones(5000, 3)\n"))
    with pytest.raises(Refusal) as raised:
        capture(library.f, EXPECTED.entries, {"T": (2, 9)})
    assert re.match(r"ingot: library_\d+/__init__.py:3: .* T and 5000", raised.value.message(""))


@pytest.mark.parametrize("step", ["", "ramp().add_(1)"])
def test_a_cached_tensor_beside_a_loop(step, install, tmp_path):
    source = "@functools.lru_cache\ndef ramp():\n    return torch.arange(3.0)\n"
    source += f"def f(x):\n    {step}\n    return x * ramp()\n"
    call = "sum(library.f(y))"
    if step:
        assert "tensor that an earlier call left" in refusal_of(calling(install(source), call))
        return
    captured = capture(calling(install(source), call), EXPECTED.entries, EXPECTED.dims)
    compare(runner(captured, tmp_path), calling(install(source), call, False), EXPECTED)


def test_a_tensor_that_a_loop_caches(install, tmp_path):
    library, call = HARMLESS["cache"], "sum(library.f(row) for row in y)"
    captured = capture(calling(install(library), call), EXPECTED.entries, EXPECTED.dims)
    compare(runner(captured, tmp_path), calling(install(library), call, False), EXPECTED)
