"""The kernels' cases on a real GPU, from cubins."""

import ctypes

import pytest

from . import cases, kernels_test


def architecture():
    driver = ctypes.CDLL("libcuda.so.1")
    major = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetAttribute(ctypes.byref(major), 75, 0):
        pytest.fail("this machine has no GPU")
    return {7: "sm_75", 8: "sm_80", 9: "sm_90", 10: "sm_100", 11: "sm_110"}.get(
        major.value, "sm_120"
    )


def test_agrees_with_eager(tmp_path):
    archs = [architecture()]
    for name, case in cases.CASES.items():
        kernels_test.check(case, tmp_path / name, archs=archs)
