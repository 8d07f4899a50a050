"""An installed library gets eager's answers, and its state is refused only if calls can tell."""

import importlib
import re
import sys

import pytest
import torch

from tests.capture import commands
from tests.capture.expected import Expected
from tests.capture.harness import check_verdict, compare, count_of, load_source, runner

IMPORTS = (
    "import contextvars, ctypes, functools, itertools, logging, random, threading, time, "
    "warnings, weakref, numpy, torch\n"
)
CALLER = (
    "import library\ndef forward(x):\n    y = x + 1\n    return {call}\n"
    "def build():\n    return {model}\n"
)
EXPECTED = Expected(at=(1, 2, 5))


class Library:
    """An installed package, and a model of the user's that calls it."""

    def __init__(self, folder):
        self.folder, self.site = folder, folder / "site"

    def install(self, source, call="library.f(y)", model="forward", **modules):
        """The first module imports the others relatively."""
        (self.site / "library").mkdir(parents=True)
        for module, text in {"__init__": source, **modules}.items():
            (self.site / "library" / f"{module}.py").write_text(IMPORTS + text)
        importlib.invalidate_caches()
        self.caller = CALLER.format(call=call, model=model)
        return self

    def build(self, expected=EXPECTED):
        return commands.build_source(
            self.caller, expected.entries, expected.dims, self.folder, packages=[self.site]
        )

    def refusal(self, expected=EXPECTED):
        with pytest.raises(commands.Refused) as raised:
            self.build(expected)
        return str(raised.value)

    def check(self, expected=EXPECTED):
        built = self.build(expected)
        check_verdict(built)
        compare(
            runner(built, self.folder),
            load_source(self.caller, "caller.py", False).build(),
            expected,
        )
        return built


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield Library(tmp_path).install
    for name in [name for name in sys.modules if name.partition(".")[0] == "library"]:
        del sys.modules[name]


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
    message = install(COUNTERS[kind], state=STATE).refusal()
    assert re.match(r"ingot: model.py:4: this line changes .*register_buffer", message), message
    assert re.search(r"A library does that, at library/\w+\.py:\d+", message), message


def test_the_user_changes_a_librarys_state(install):
    message = install("calls = []\n", "library.calls.append(1) or y").refusal()
    assert re.match(r"ingot: model.py:4: .* library\.calls with every call", message)


def test_a_model_that_is_all_the_librarys(install):
    message = install(STATE + "def f(x):\n    return x * count()\n", model="library.f").refusal()
    assert message.startswith("ingot: library/__init__.py:5: this line changes")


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
    message = install(HIDDEN[kind]).refusal()
    assert message.startswith("ingot: model.py:4: forward computes something else"), message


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
def test_other_state_gives_eagers_results(kind, install):
    install(HARMLESS[kind], plugin="from . import table\ntable['f'] = torch.sin\n").check()


def test_a_loop_carries_a_librarys_counter(install, tmp_path):
    source = STATE + "def reset():\n    global n\n    n = 0\n"
    call = "library.reset() or torch.stack([r if library.count() < 99 else -r for r in y])"
    built = install(source, call.replace("torch", "library.torch")).build()
    assert count_of(built, "loop") == 1
    x = torch.ones(100, 3)
    assert runner(built, tmp_path)("forward", {"x": x})[0][97:, 0].tolist() == [2, -2, -2]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ("x * len(str(x.sum().item()))", "Python needs a"),
        ("torch.special.airy_ai(x)", "the operator"),
        ("x + torch.ones(5000, 3)", ".* T and 5000"),
    ],
)
def test_with_no_line_of_the_users_a_refusal_names_the_librarys(result, words, install):
    library = install(f"def f(x):\n    return {result}\n", model="library.f")
    assert re.match(
        f"ingot: library/__init__.py:3: {words}", library.refusal(Expected(dims={"T": (2, 9)}))
    )


@pytest.mark.parametrize("step", ["", "ramp().add_(1)"])
def test_a_cached_tensor_beside_a_loop(step, install):
    source = "@functools.lru_cache\ndef ramp():\n    return torch.arange(3.0)\n"
    library = install(
        source + f"def f(x):\n    {step}\n    return x * ramp()\n", "sum(library.f(y))"
    )
    if step:
        assert "tensor that an earlier call left" in library.refusal()
    else:
        library.check()


def test_a_tensor_that_a_loop_caches(install):
    install(HARMLESS["cache"], "sum(library.f(row) for row in y)").check()


# Each is a condition on `n`, a size, and on `flag`, a comparison of it. None raises.
QUESTIONS = [
    "isinstance(n, int)",
    "type(n) is int",
    "n.__class__ is int",
    "isinstance(n, torch.SymInt)",
    "hasattr(n, 'node')",
    "getattr(n, 'numerator', None) is None",
    "type(x) is torch.Tensor",
    "flag is True",
    "(n > 900) is False",
    "torch.fx.experimental.symbolic_shapes.statically_known_true(flag)",
    "x.T.is_contiguous()",
]


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_library_gets_eagers_answer(question, install):
    source = "import torch.fx.experimental.symbolic_shapes\n"
    source += (
        f"def f(x):\n    n = x.shape[0]\n    flag = n > 900\n    return x if {question} else -x\n"
    )
    install(source).check(Expected(at=(1, 2, 901)))


@pytest.mark.parametrize(
    "body",
    [
        "return x * {'len 900': 2}.get(f'len {x.shape[0]}', 1)",
        "try:\n        return x * {900: 2}.get(x.shape[0], 1)\n"
        "    except TypeError:\n        return x",
    ],
)
def test_a_library_gets_no_key_from_a_size(body, install):
    assert (
        "model.py:4: this line needs T as a plain" in install(f"def f(x):\n    {body}\n").refusal()
    )


def test_a_library_hides_no_error_that_a_size_causes(install):
    source = (
        "import decimal\ndef f(x):\n    try:\n        return x * int(decimal.Decimal(x.shape[0]))\n"
    )
    assert (
        "this handler catches"
        in install(source + "    except TypeError:\n        return x\n").refusal()
    )


def test_a_library_asks_whether_two_arguments_are_one(install):
    library = install("def f(a, b):\n    return a if a is b else a - b\n", model="library.f")
    built = library.check(Expected(("forward(a: f32[T], b: f32[T])",), at=(1, 2)))
    assert built.graph["entries"][0]["variants"][0]["structure"]["assumes"] == {
        "distinct": [[0, 1]]
    }


def test_a_callable_object_may_take_a_list_whose_length_has_a_range(install):
    source = "class Last:\n    def __call__(self, items):\n        return items[-1] * len(items)\n"
    install(source + "f = Last()\n", "library.f([row * 2 for row in y])").check()
