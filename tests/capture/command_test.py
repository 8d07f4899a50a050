"""The capture and parity commands, as the rules and `ingot build` run them."""

import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import safetensors.torch
import torch

from compiler.capture import export
from compiler.capture.capture import capture
from compiler.capture.parity import command as parity
from tests.capture.harness import load_source
from tests.operators import runners
from tests.operators.interpreter import GraphFile

MAIN = Path(export.__file__).with_name("main.py")
LINEAR = "import torch\ndef build():\n    return torch.nn.Linear(3, 2)\n"
OUTPUTS = ["--out-graph=graph", "--out-weights=weights", "--out-source-map=map"]


def flags_for(model="model:build", entry="forward(x: f32[T, 3])", label="//p:m"):
    return [
        f"--label={label}",
        f"--model={model}",
        f"--entry={entry}",
        "--dim=T=1..9",
        "--import-root=.",
    ]


def forked(main, folder, files, flags):
    """Runs a command in a copy of this process, which has imported PyTorch already."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    pid = os.fork()
    if not pid:
        status = 99
        try:
            os.chdir(folder)
            torch.set_num_threads(1)
            sys.path[:] = [path for path in sys.path if path.startswith(sys.prefix)]
            sys.stdout = sys.stderr = open("log", "w")  # noqa: SIM115
            status = main(["--src=model.py", *flags])
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), (folder / "log").read_text()


def exported(folder, source, *flags, files=None, **options):
    files = {"model.py": source, **(files or {})}
    return forked(export.main, folder, files, [*flags_for(**options), *OUTPUTS, *flags])


def program_in(folder):
    return GraphFile(
        json.loads((folder / "graph").read_text()), safetensors.torch.load_file(folder / "weights")
    )


def returning(expression):
    return f"import torch\ndef build():\n    return {expression}\n"


MISTAKES = {
    "syntax": ("import torch\ndef build(:\n", "model.py:2: SyntaxError"),
    "exception": (
        "def build():\n    raise ValueError('no checkpoint')\n",
        "model.py:2: ValueError: no checkpoint",
    ),
    "exit": ("import sys\nsys.exit(0)\n", "model.py:2: SystemExit"),
    "wrong name": (
        "def biuld(): pass\n",
        "model has no build (did you mean biuld?); correct `model`",
    ),
    "needs arguments": ("def build(size): pass\n", "model.py:1: model:build needs arguments"),
    "returns nothing": ("def build(): pass\n", "model.py:1: model:build returned None"),
    "shapes": (returning("lambda x: x @ torch.ones(4, 4)"), "model.py:3: RuntimeError"),
    "import": (
        "import helper\n",
        "model.py:1: no module helper is declared; add it to `srcs` or `deps`",
    ),
    "import in the entry": (
        returning("lambda x: __import__('helper')"),
        "model.py:3: no module helper",
    ),
    "import by path": (
        "import sys\nsys.path.append('.')\nimport helper\n",
        "model.py:3: this line reads helper.py",
    ),
    "file": (
        "open('notes.txt')\n",
        "model.py:1: this line reads notes.txt, which is not declared; add it to `data`",
    ),
    "hidden file": (
        "try:\n    open('notes.txt')\nexcept:\n    pass\n" + LINEAR,
        "model.py:2: this line reads notes.txt",
    ),
    "operator": (returning("lambda x: torch.linalg.svdvals(x)"), "model.py:3: "),
    "empty weight": (
        "import torch\ndef build():\n    m = torch.nn.Linear(3, 2)\n"
        "    m.bias = torch.nn.Parameter(torch.Tensor(2))\n    return m\n",
        "model.py:4: bias holds memory that nothing wrote",
    ),
    "scaled empty weight": (
        returning("lambda x, w=torch.empty(3) * 0.1: x * w"),
        "model.py:3: a tensor holds memory",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_one_short_message(name, tmp_path):
    source, words = MISTAKES[name]
    status, log = exported(tmp_path, source, files={"helper.py": "", "notes.txt": ""})
    assert status == 1 and log.startswith(f"//p:m: {words}"), log
    assert len(log.splitlines()) <= 3, log
    assert not any((tmp_path / output).exists() for output in ("graph", "weights", "map"))


def test_the_network_is_refused(tmp_path):
    source = (
        "import socket\nserver = socket.socket(socket.AF_UNIX)\nserver.bind('own')\n"
        "server.listen()\nsocket.socket(socket.AF_UNIX).connect('own')\n"
    )
    assert "model.py:5: this line uses the network" in exported(tmp_path, source + LINEAR)[1]


def test_remedies_name_flags_without_a_label(tmp_path):
    log = exported(tmp_path, "import helper\n", label="")[1]
    assert log == "ingot: model.py:1: no module helper is declared; add it to --src\n"


def test_declared_packages_and_data(tmp_path):
    files = {
        "a/b/__init__.py": "from .gain import GAIN\n",
        "a/b/gain.py": "GAIN = int(open('n').read())\n",
        "n": "7",
    }
    source = "from a.b import GAIN\n" + returning("lambda x: x * GAIN")
    assert exported(
        tmp_path, source, "--src=a/b/__init__.py", "--src=a/b/gain.py", "--data=n", files=files
    ) == (0, "")
    assert program_in(tmp_path).run("forward", [torch.ones(1, 3)])[0].tolist() == [[7, 7, 7]]


def test_code_that_names_cuda(tmp_path):
    source = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.full([3], 2.0, device="cuda:0"))
    def forward(self, x):
        out = torch.cuda.FloatTensor(len(x), 3).zero_() + torch.ones(3, device=torch.device("cuda"))
        torch.cuda.synchronize()
        return x.cuda().type(torch.cuda.FloatTensor) * self.gain.to("cuda") + out
def build():
    return Model().cuda()
"""
    assert exported(tmp_path, source) == (0, "")
    assert program_in(tmp_path).run("forward", [torch.ones(1, 3)])[0].tolist() == [[3, 3, 3]]


def test_a_weights_file_leaves_only_constants_to_write(tmp_path):
    source = LINEAR.replace("return torch.nn.Linear(3, 2)", "m = torch.nn.Linear(3, 2)")
    source += (
        "    m.bias.data = torch.empty(2)\n    return lambda x: m(x) * torch.tensor([1.0, 5.0])\n"
    )
    assert exported(tmp_path, source, "--external-weights") == (0, "")
    tensors = safetensors.torch.load_file(tmp_path / "weights")
    assert {name: tensor.tolist() for name, tensor in tensors.items()} == {"weight.2": [1, 5]}


def test_an_exported_program_in_place_of_the_model(tmp_path):
    class Model(torch.nn.Linear):
        def forward(self, x):
            y = super().forward(x).view(x.shape[0], -1)
            with torch.no_grad():
                return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y,))

    model, x = Model(3, 2), torch.randn(5, 3)
    program = torch.export.export(
        model, (x[:4],), dynamic_shapes=[{0: torch.export.Dim("T", max=9)}]
    )
    torch.export.save(program, tmp_path / "saved.pt2")
    status, log = exported(tmp_path, "", "--data=saved.pt2", model="saved.pt2")
    assert status == 0, log
    for sign in (-9, 9):
        torch.testing.assert_close(
            program_in(tmp_path).run("forward", [x * sign])[0], model(x * sign)
        )


def test_the_same_bytes_however_and_wherever_the_source_is_saved(tmp_path):
    source = (
        "import os, random, numpy, torch\ndef build():\n    m = torch.nn.Linear(3, 20)\n"
        "    gains = [*map(len, {'a', 'bb', 'ccc', 'dddd'}), len(os.environ.get('GAIN', ''))]\n"
        "    gains += [g.random() for g in (random, random.Random(), numpy.random.default_rng())]\n"
        "    return lambda x: m(x)[..., None] * torch.tensor(gains)\n"
    )
    saved = {
        "plain": source.encode(),
        "é cole/x": b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode(),
    }
    running = []
    for number, (name, content) in enumerate(saved.items()):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "model.py").write_bytes(content)
        command = [sys.executable, MAIN, "--src=model.py", *flags_for(), *OUTPUTS]
        settings = {
            "GAIN": name,
            "PYTHONHASHSEED": str(number + 1),
            "LC_ALL": ["C", "C.UTF-8"][number],
        }
        running.append(subprocess.Popen(command, cwd=tmp_path / name, env=os.environ | settings))
    assert [process.wait() for process in running] == [0, 0]
    for output in ("graph", "weights", "map"):
        assert len({(tmp_path / name / output).read_bytes() for name in saved}) == 1


def test_an_installed_package_may_be_made_of_links(tmp_path):
    for folder in ("store", "site/gain-1.dist-info", "site/gain"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "store/gain.py").write_text("VALUE = 3\n")
    (tmp_path / "site/gain/__init__.py").symlink_to(tmp_path / "store/gain.py")
    source = "import gain\ndef build():\n    return lambda x: x * gain.VALUE\n"
    (tmp_path / "model.py").write_text(source)
    flags = ["--src=model.py", *flags_for(), "--import-root=site", *OUTPUTS]
    subprocess.run([sys.executable, MAIN, *flags], cwd=tmp_path, check=True)
    assert '\\"3' in (tmp_path / "graph").read_text()


def test_another_sandbox_is_starting_openmp_under_the_same_process_id(tmp_path):
    (tmp_path / "model.py").write_text(LINEAR)
    half_registered = ': >"/dev/shm/__KMP_REGISTERED_LIB_$$_$(id -u)" && exec "$@"'
    command = [sys.executable, MAIN, "--src=model.py", *flags_for(), *OUTPUTS]
    process = subprocess.Popen(["sh", "-c", half_registered, "sh", *command], cwd=tmp_path)
    assert process.wait() == 0
    assert not list(Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_{process.pid}_*"))


LAYERS = """
import torch
class Gain(torch.nn.Linear):
    def forward(self, x):
        for t in range(len(x)):
            x = x + super().forward(x[t]) * (0.5 if self.in_features else 0)
        return x.tanh()
def build():
    torch.manual_seed(0)
    return torch.nn.Sequential(Gain(3, 3), torch.nn.Sequential(torch.nn.ELU(1.0), Gain(3, 3)))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    captured = capture(
        load_source(LAYERS, "layers.py").build(), ["forward(x: f32[T, 3])"], {"T": (1, 9)}
    )
    program = runners.build(captured, folder, runners.best_cpu())
    return [f"--program={program}", f"--graph={folder / 'graph.json'}"]


def test_parity_checks_both_ends(built, tmp_path):
    status, log = forked(parity.main, tmp_path, {"model.py": LAYERS}, [*flags_for(), *built])
    assert status == 0 and all(f"agrees at T = {n}\n" in log for n in (1, 5, 9)), log


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ELU(1.0)", "ELU(2.0)", "in 1.0, which computes something else"),
        ("manual_seed(0)", "manual_seed(1)", "in 0, where 0.weight has other values"),
        ("return x.tanh()", "return x.tanh() * (2 if len(x) == 9 else 1)", "at T = 9"),
    ],
)
def test_parity_names_the_first_module_that_differs(built, tmp_path, old, new, words):
    status, log = forked(
        parity.main, tmp_path, {"model.py": LAYERS.replace(old, new)}, [*flags_for(), *built]
    )
    assert status == 1 and "result differs" in log and words in log, log


def test_parity_compiles_modules_alone_to_find_the_one_that_differs(built, tmp_path):
    odd = """
import numpy
class Odd(torch.nn.ELU):
    def forward(self, x):
        return super().forward(x) + torch.as_tensor(numpy.float32(not hasattr(x, "traced_view")))
"""
    source = LAYERS.replace("torch.nn.ELU(1.0)", "Odd()") + odd
    tools = [
        f"--compiler={Path(os.environ['INGOT_COMPILE']).absolute()}",
        f"--command={Path(os.environ['INGOT']).absolute()}",
    ]
    status, log = forked(
        parity.main, tmp_path, {"model.py": source}, [*flags_for(), built[0], *tools]
    )
    assert status == 1 and "The first difference is in 1.0." in log, log


def test_a_torchscript_file_must_be_declared(tmp_path):
    torch.jit.save(torch.jit.trace(torch.nn.Linear(3, 2), torch.ones(1, 3)), tmp_path / "m.pt")
    source = "import torch\ndef build():\n    return torch.jit.load('m.pt')\n"
    status, log = exported(tmp_path, source)
    assert status == 1 and "model.py:3: this line reads m.pt, which is not declared" in log, log
    status, log = exported(tmp_path, source, "--data=m.pt")
    assert status == 0, log


def test_autocast_that_construction_leaves_on(tmp_path):
    source = "import torch\ndef build():\n    torch.autocast('cpu').__enter__()\n"
    source += "    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GRU(4, 2))\n"
    source += "    model(torch.ones(2, 3))\n    return model\n"
    status, log = exported(tmp_path, source)
    assert status == 0, log
    graph = json.loads((tmp_path / "graph").read_text())
    run = GraphFile(graph, safetensors.torch.load_file(tmp_path / "weights")).run
    assert [y.dtype for y in run("forward", [torch.ones(5, 3)])] == [torch.bfloat16] * 2
