"""The first example of docs/generation.md, built by the user's toolchain in another workspace."""

import re

from workspace import ROOT, Workspace


def test_from_a_name_to_a_binary(consumer: Workspace) -> None:
    page = (ROOT / "docs/generation.md").read_text()
    module, build, source = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    with (consumer.folder / "MODULE.bazel").open("a") as file:
        file.write(module)
    consumer.write("assistant/BUILD.bazel", build)
    consumer.write("assistant/ask.cc", source)
    run = consumer.bazel("run", "//assistant:ask", "--", "What is the capital of France?")
    assert f"# Prints {run.stdout}\n" in page
