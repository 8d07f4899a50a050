"""A model's `from_pretrained` finds what its build declares, or the error says what to add."""

import os
import subprocess

import pytest
import torch

import ingot
from tests.capture import commands
from tests.hub.mock_hub import COMMIT, NAME, serving
from tests.operators import runners

ENTRY = "forward(x: f32[2])"
SCALING = f"""
from huggingface_hub import snapshot_download
factor = float(open(snapshot_download("{NAME}") + "/config.json").read())
def build():
    return lambda x: x * factor
"""
BERT = (
    "from transformers import BertModel\ndef build():\n    return BertModel.from_pretrained({})\n"
)


def test_ingot_build_downloads_it(tmp_path):
    (tmp_path / "model.py").write_text(SCALING)
    command = [os.path.abspath(os.environ["INGOT"]), "build", f"--hub={NAME}@v1", "-o", "program"]
    command += ["--src=model.py", "--model=model:build", f"--entry={ENTRY}"]
    command += [f"--cpu-variant={runners.best_cpu()}", f"--cache={runners.kernel_cache()}"]
    with serving({"config.json": b"3"}, tmp_path / "home") as hub:
        env = runners.command_environment() | hub.env
        env["INGOT_CLANG_ENV"] = os.path.abspath(env["INGOT_CLANG_ENV"])
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "not verified" not in result.stderr, result.stderr
    assert ingot.load(tmp_path / "program")(torch.ones(2)).tolist() == [3, 3]


RULE = "//app:model"


@pytest.mark.parametrize(
    ("label", "arguments", "words"),
    [
        (RULE, "'acme/Big-1'", 'hub.model(name = "big_1", repo_id = "acme/Big-1")'),
        (RULE, f"{NAME!r}, revision='v2'", f'repo_id = "{NAME}", revision = "v2")'),
        ("", "'acme/big'", "is not declared; add --hub acme/big"),
        (RULE, repr(NAME), "put its whole repository in `data`"),
        (RULE, f"{NAME!r}, cache_dir='mine'", "leave out cache_dir"),
        (RULE, "__file__.removesuffix('model.py')", "[model error]"),
    ],
    ids=["model", "revision", "command", "weights", "cache_dir", "folder"],
)
def test_what_is_not_declared(tmp_path, label, arguments, words):
    """The cache has only one model's settings. The files are in a tree, as a rule lays them out."""
    files = {
        f"hub/models--acme--tiny/snapshots/{COMMIT}/config.json": '{"model_type": "bert"}',
        "hub/models--acme--tiny/refs/main": COMMIT,
        "app/model.py": BERT.format(arguments),
    }
    for name, text in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(text)
    flags = [f"--label={label}", "--root=tree/", "--hub-cache=tree/hub", f"--entry={ENTRY}"]
    flags += ["--src=tree/app/model.py", "--import-root=tree/app", "--model=model:build"]
    with pytest.raises(commands.Refused) as refusal:
        commands.build(flags, tmp_path, modules=("transformers.models.bert.modeling_bert",))
    message = str(refusal.value)
    assert message.startswith(f"{label or 'ingot'}: app/model.py:3: ") and words in message
    assert "tree/" not in message
