"""Runs the examples of docs/python-api.md, in order."""

import re
from pathlib import Path


def test_the_examples_run(tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", Path("docs/python-api.md").read_text(), re.DOTALL)
    assert blocks
    (tmp_path / "examples").symlink_to(Path("examples").absolute())
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks), {})
