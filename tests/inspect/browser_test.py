"""The page in a real browser, which must be on PATH as `chromium`."""

import html
import json
import re
import subprocess
from pathlib import Path

ODD_NAME = '<b id="odd">&amp;\\N</script>'

# Clicks as a reader would, and leaves what it saw in the page.
VISITOR = """<script>
addEventListener("load", async () => {
  const shown = (selector) => all(selector).filter((each) => each.checkVisibility());
  const texts = (selector) => shown(selector).map((each) => each.textContent.trim());
  const look = () => ({title: texts("h1"), boxes: texts(".call > text:first-of-type"),
                       rows: shown(".row").length, steps: shown("tr[data-for]").length,
                       sources: shown("pre[id]").length});
  const seen = [look()];
  async function click(element) {
    element.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true}));
    await new Promise((resume) => setTimeout(resume, 100));
    seen.push(look());
  }
  const box = (name) => shown(".call > text:first-of-type").find((t) => t.textContent === name);
  await click(box("blocks"));
  await click(box("1"));
  await click(shown("td a")[0]);
  await click(document.getElementById("row1"));
  document.body.dataset.seen = JSON.stringify({seen, markup: all("b").length});
});
</script>"""


def test_a_reader_can_walk_down_the_modules(tmp_path):
    page = tmp_path / "page.html"
    page.write_text(Path("tests/inspect/net.html").read_text() + VISITOR)
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile"]
    command += ["--disable-background-networking", "--virtual-time-budget=5000", "--dump-dom"]
    dom = subprocess.check_output([*command, page.as_uri()], text=True)
    result = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1]))
    root, blocks, block, source, folded = result["seen"]
    assert result["markup"] == 0
    assert (root["title"], root["boxes"]) == (["Net"], ["blocks", "summary", ODD_NAME])
    assert (blocks["title"], blocks["boxes"]) == (["blocks"], ["0", "1"])
    assert (block["title"], block["boxes"]) == (["blocks.1"], ["up", "down", "norm"])
    assert root["steps"] > blocks["steps"] > block["steps"] > 0
    assert (block["sources"], source["sources"]) == (0, 1)
    assert block["rows"] > root["rows"] > folded["rows"]
