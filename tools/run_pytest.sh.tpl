#!/usr/bin/env bash
# Launcher of an ingot_py_test. Bazel starts it in the repository's runfiles.
set -euo pipefail
export INGOT_LIBS_ENV=$PWD/{libs_marker}
export INGOT_CLANG_ENV=$PWD/{clang_marker}
export PYTHONPATH=$PWD:$PWD/runtime/python
export PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1
# Eager's own rounding error sets tolerances, so it must not depend on the processor.
export ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_CBWR=COMPATIBLE
export HYPOTHESIS_STORAGE_DIRECTORY=$TEST_TMPDIR/hypothesis
INGOT_PYTHON=$(dirname "$(realpath "$INGOT_LIBS_ENV")")/bin/python
export INGOT_PYTHON

exec "$INGOT_PYTHON" -m {through} pytest \
  --rootdir=. --import-mode=importlib -p no:cacheprovider -p tools.pytest_seed -ra --tb=short \
  --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" \
  -k "${TESTBRIDGE_TEST_ONLY:-}" {tests} "$@"
