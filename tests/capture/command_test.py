"""The capture and parity commands, as the rules and `ingot build` run them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

from tests.capture import commands
from tests.operators import runners

MAIN = commands.ROOT / "compiler/capture/main.py"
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


def exported(folder, source, *flags, files=None, **options):
    for name, text in {"model.py": source, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    external = [flag for flag in flags if flag == "--external-weights"]
    flags = ["--src=model.py", *flags_for(**options), *(f for f in flags if f not in external)]
    try:
        built = commands.build(flags, folder, export_flags=external)
    except commands.Refused as refusal:
        return 1, str(refusal)
    return 0, built.log


def program_in(folder):
    return runners.interpreted(commands.Built(folder, [], ""))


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
    assert not any((tmp_path / output).exists() for output in ("graph", "weights", "source-map"))


def test_the_network_is_refused(tmp_path):
    source = (
        "import socket\nserver = socket.socket(socket.AF_UNIX)\nserver.bind('own')\n"
        "server.listen()\nsocket.socket(socket.AF_UNIX).connect('own')\n"
    )
    assert "model.py:5: this line uses the network" in exported(tmp_path, source + LINEAR)[1]


def test_remedies_name_flags_without_a_label(tmp_path):
    log = exported(tmp_path, "import helper\n", label="")[1]
    assert log == "ingot: model.py:1: no module helper is declared; add it to --src [declaration]\n"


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
    assert program_in(tmp_path)("forward", [torch.ones(1, 3)])[0].tolist() == [[7, 7, 7]]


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
    assert program_in(tmp_path)("forward", [torch.ones(1, 3)])[0].tolist() == [[3, 3, 3]]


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
        torch.testing.assert_close(program_in(tmp_path)("forward", [x * sign])[0], model(x * sign))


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


def ingot_build(folder, source, *flags):
    (folder / "model.py").write_text(source)
    command = [
        os.path.abspath(os.environ["INGOT"]),
        "build",
        "--src=model.py",
        "--model=model:build",
    ]
    command += ["--entry=forward(x: f32[T, 3])", "--dim=T=1..9", "--cpu-variant=baseline"]
    command += ["--cache=none", "--report=report.json", "-o", "model.ingot", *flags]
    options = {"cwd": folder, "env": runners.command_environment(), "text": True}
    return subprocess.run(command, capture_output=True, **options)


def verified(folder):
    return json.loads((folder / "report.json").read_text())["verified"]


def test_a_build_that_differs_from_eager_writes_nothing(tmp_path):
    source = returning("lambda x: x if torch.compiler.is_compiling() or x.sum() > 99 else -x")
    done = ingot_build(tmp_path, source)
    assert done.returncode == 1 and "model.py:3: forward at T = 1 differs" in done.stderr
    assert os.listdir(tmp_path) == ["model.py"]
    assert ingot_build(tmp_path, source, "--no-verify").returncode == 0
    assert verified(tmp_path) == {"calls": 0, "skipped": ["--no-verify turned it off"]}


def test_the_two_processes_of_a_build_take_turns_at_a_file_and_print_once(tmp_path):
    source = """
import os, time, torch
def build():
    os.mkdir("scratch")
    time.sleep(1)
    os.rmdir("scratch")
    print("made")
    return torch.nn.Linear(3, 2).cuda()
"""
    done = ingot_build(tmp_path, source)
    assert (done.returncode, done.stdout) == (0, "made\n")
    assert done.stderr.startswith("ingot: built ") and done.stderr.count("\n") == 1
    assert verified(tmp_path)["calls"] >= 6 and verified(tmp_path)["skipped"] == []


def test_a_torchscript_file_must_be_declared(tmp_path):
    torch.jit.save(torch.jit.trace(torch.nn.Linear(3, 2), torch.ones(1, 3)), tmp_path / "m.pt")
    source = "import torch\ndef build():\n    return torch.jit.load('m.pt')\n"
    status, log = exported(tmp_path, source)
    assert status == 1 and "model.py:3: this line reads m.pt, which is not declared" in log, log
    assert exported(tmp_path, source, "--data=m.pt")[0] == 0


def test_autocast_that_construction_leaves_on(tmp_path):
    source = "import torch\ndef build():\n    torch.autocast('cpu').__enter__()\n"
    source += "    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GRU(4, 2))\n"
    source += "    model(torch.ones(2, 3))\n    return model\n"
    assert exported(tmp_path, source) == (0, "")
    results = program_in(tmp_path)("forward", [torch.ones(5, 3)])
    assert [y.dtype for y in results] == [torch.bfloat16] * 2


def test_saved_bytecode_follows_a_source_that_keeps_its_size_and_time(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(MAIN.parent, tmp_path / "capture", ignore=ignored)
    source, command = copy / "cli/export.py", [sys.executable, copy / "main.py", "--help"]
    assert "Traces a model" in subprocess.check_output(command, text=True)
    (saved,) = copy.glob("cli/__pycache__/export.*.pyc")
    before, times = saved.read_bytes(), source.stat()
    source.write_text(source.read_text().replace("Traces a model", "Traced a model"))
    os.utime(source, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "Traced a model" in subprocess.check_output(command, text=True)
    assert saved.read_bytes() != before
