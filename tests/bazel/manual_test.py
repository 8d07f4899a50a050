"""The manual's examples build, its messages are real, and its links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest
from workspace import ROOT, Workspace

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_first_model(consumer: Workspace) -> None:
    page = (ROOT / "docs/first-model.md").read_text()
    files = dict(re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL))
    module = (ROOT / "tests/consumer/MODULE.bazel").read_text().replace("../..", "/path/to/ingot")
    assert set(files.pop("MODULE.bazel").splitlines()) <= set(module.splitlines())
    for name, text in files.items():
        consumer.write(name, text)
    assert f"# Prints {consumer.bazel('run', '//smoother:main').stdout.strip()}." in page
    consumer.bazel("test", "//smoother:smoother_test")


def test_the_readme_shows_the_hello_example() -> None:
    """Other tests build and run that. A BUILD file's attributes may be in any order."""
    blocks = re.findall(
        r"```(?:starlark|cpp)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    )
    shown = {line.split("#")[0].strip() for block in blocks for line in block.splitlines()}
    example = "".join(file.read_text() for file in ROOT.glob("examples/hello/*.*"))
    assert len(blocks) == 2
    assert [line for line in shown if line.rstrip(")") not in example.replace("options", "")] == []


def test_troubleshooting_quotes_real_messages() -> None:
    page = (ROOT / "docs/troubleshooting.md").read_text()
    quotes = re.findall(r"^\| `(.+?)` \|", page, re.MULTILINE)
    sources = ["cache", "compiler", "rules", "runtime", "tools", ":!*_test*"]
    code = subprocess.check_output(["git", "grep", "-Ih", "", "--", *sources], cwd=ROOT, text=True)
    joined = re.sub(r'"\s*\n\s*f?"', "", code)  # A long literal is split over lines.
    assert quotes
    # A refusal's kind gets its brackets as it is printed.
    assert [quote for quote in quotes if re.sub(r"^\[(.*)\]$", r'"\1"', quote) not in joined] == []


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page: Path) -> None:
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
