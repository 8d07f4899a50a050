"""A pytest plug-in that gives each test the same random numbers in every run."""

import sys
import zlib


def pytest_runtest_logstart(nodeid: str) -> None:
    if torch := sys.modules.get("torch"):
        torch.manual_seed(zlib.crc32(nodeid.encode()))
