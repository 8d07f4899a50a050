"""The licences of the libraries that a release's programs compile in, wholly or from headers."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

INSTALL = Path(__file__).resolve().parents[1] / "setup/install"
# By their environment.
PACKAGES = {
    "libs": [
        "cli11",
        "cpp-httplib",
        "fmt",
        "libabseil",
        "libcurl",
        "libgrpc",
        "libprotobuf",
        "libtorch",
        "nlohmann_json",
        "openssl",
        "python",
        "rocksdb",
        "zstd",
    ],
    "xxhash": ["xxhash"],
}
INTRODUCTION = """\
Ingot's prebuilt programs and libraries hold code from the packages below, under
these licences. They also link GCC's libstdc++ and libgcc statically, under the
GCC Runtime Library Exception.
"""


def read_notices(environment: str, variables: dict[str, str]) -> str:
    """A package's licences are not installed. They stay in the installer's cache."""
    installed = subprocess.check_output([INSTALL, environment], env=variables, text=True)
    paths = Path(installed.rstrip("\n")).glob("conda-meta/*.json")
    by_name = {path.name.rsplit("-", 2)[0]: path for path in paths}
    notices = ""
    for name in PACKAGES[environment]:
        record = json.loads(by_name[name].read_text())
        folder = Path(record["extracted_package_dir"], "info/licenses")
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        if not files:
            raise FileNotFoundError(f"{folder} has no licence of {name}")
        notices += f"\n{'=' * 80}\n{name} {record['version']} ({record['license']})\n"
        notices += "".join(f"\n{file.read_text(encoding='utf-8')}" for file in files)
    return notices


def environment_notices(environment: str) -> str:
    try:
        return read_notices(environment, dict(os.environ))
    except FileNotFoundError:
        # The cache has been cleaned, and installing again refills it.
        with tempfile.TemporaryDirectory() as home:
            return read_notices(environment, os.environ | {"INGOT_HOME": home})


def notices() -> str:
    return INTRODUCTION + "".join(map(environment_notices, PACKAGES))
