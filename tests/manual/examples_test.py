"""Runs the examples of each page in docs/, from top to bottom, in an empty folder of its own.

Three kinds of fenced block take part. Any other, such as `sh`, is only shown.

- A block right after a line that ends in "`model.py`:" is written to that file.
- In a `console` block, each command starts with "$ " and may go on after a backslash. It runs in
  a new shell, with `ingot` and `python` on PATH and the page's own kernel cache. It must succeed,
  or fail if it ends in "# Fails.". Any lines below it must be all that it prints.
- A `pycon` block is a doctest. Those of one page share their variables.

In what a page shows as output, "..." stands for any text, and all runs of white space are equal.
To run one page, pass `--test_filter=values.md`.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

BLOCK = re.compile(r"(?:`([\w./-]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
MATCHING = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = {
    page.name: text
    for page in sorted(Path("docs").glob("*.md"))
    if re.search(r"^```(console|pycon)$", text := page.read_text(), re.MULTILINE)
}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    tools, folder = tmp_path / "bin", tmp_path / "page"
    tools.mkdir()
    folder.mkdir()
    (tools / "ingot").symlink_to(Path(os.environ["INGOT"]).absolute())
    (tools / "python").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    monkeypatch.setenv("INGOT_CACHE_TOOL", os.path.abspath(os.environ["INGOT_CACHE_TOOL"]))
    monkeypatch.setenv("INGOT_CAPTURE_MAIN", os.path.abspath("compiler/capture/main.py"))
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    yield
    subprocess.run([tools / "ingot", "cache", "stop"], capture_output=True, check=False)
    # The next page may have a model.py too.
    for source in folder.glob("*.py"):
        sys.modules.pop(source.stem, None)


def run_console(block):
    assert block.startswith("$ "), block
    for command, shown in COMMAND.findall(block):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], text=True, **pipes)
        transcript = f"$ {command}\n{done.stdout}"
        assert (done.returncode != 0) == command.endswith("# Fails."), transcript
        is_shown = doctest.OutputChecker().check_output(shown, done.stdout, MATCHING)
        assert is_shown or not shown, f"{transcript}\nThe page shows:\n{shown}"


def run_pycon(block, variables):
    test = doctest.DocTestParser().get_doctest(block, variables, "the page", None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=MATCHING)
    result = runner.run(test, out=report.append, clear_globs=False)
    assert result.attempted, block
    assert not result.failed, "".join(report)
    variables.update(test.globs)


def run_page(text):
    variables = {"__name__": "__main__"}
    for name, language, block in BLOCK.findall(text):
        if language == "console":
            run_console(block)
        elif language == "pycon":
            run_pycon(block, variables)
        elif name:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(block)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_do_what_the_page_shows(page, empty_folder):
    run_page(PAGES[page])


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("one ...", "two ...", "The page shows"),
        ("false  # Fails.", "false", r"\$ false"),
        ("false  # Fails.", "true  # Fails.", r"\$ true"),
        ("\n7\n", "\n8\n", "Expected"),
    ],
)
def test_a_wrong_example_fails(right, wrong, words, empty_folder):
    page = (
        "Save `a.txt`:\n\n```\none two\n```\n\n"
        "```console\n$ cat \\\n    a.txt\none ...\n$ false  # Fails.\n```\n\n"
        "```pycon\n>>> text = open('a.txt').read()\n```\n\n"
        "```pycon\n>>> len(text.strip())\n7\n```\n"
    )
    run_page(page)
    with pytest.raises(AssertionError, match=words):
        run_page(page.replace(right, wrong))
