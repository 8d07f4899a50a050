"""A team's cache, set up as docs/cache.md says, but on loopback."""

import json
import re
import shutil
from pathlib import Path

from tests.cache.harness import TOOL, Certificate, kernels, read_line, running

PAGE = Path("docs/cache.md").read_text()
KERNELS = kernels(3)


def first_block(language):
    return re.search(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)[1]


def test_ci_writes_and_a_teammate_only_reads(new_user):
    host, ci, teammate, outsider = (new_user() for _ in range(4))
    certificate = Certificate.create(host.home)
    shutil.copy(certificate.path, host.home / "cert.pem")
    script = first_block("sh").replace("ingot cache", f"exec {TOOL}")
    script = re.sub(r"--listen \S+", "--listen 127.0.0.1:0", script)

    with running(["sh", "-c", script], cwd=host.home, env=host.tool_environment) as server:
        url = read_line(server).split()[-1]

        def local(language):
            text = first_block(language).replace("https://cache.example.com:8443", url)
            return text.replace("cache.example.com", "127.0.0.1")

        flag = r"^build(\S*) --worker_extra_flag=IngotCompile=--remote-cache=(\S+)"
        urls = dict(re.findall(flag, local("ini"), re.MULTILINE))
        for user in (ci, teammate, outsider):
            user.configure(**json.loads(local("json")))
            user.write("ca.pem", certificate.path.read_text())
        (ci.home / ".netrc").write_text(local("netrc"))

        assert ci.build(KERNELS, urls[":ci"]).warnings == []
        ci.succeed("flush")
        edited = teammate.build([*KERNELS, "new:100"], urls[""])
        assert (edited.remote_hits, edited.compiled, edited.warnings) == (3, 1, [])
        outsider.build(["other:100"], urls[":ci"]).assert_warned_once("401")
        assert ci.build(["new:100", "other:100"], urls[":ci"]).compiled == 2
