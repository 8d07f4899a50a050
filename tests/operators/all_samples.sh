#!/usr/bin/env bash
# Starts all_samples.py in the pinned Python. Bazel runs this in the runfiles.
set -euo pipefail
export PYTHONPATH=$PWD:$PWD/runtime/python PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1
exec "$(dirname "$(realpath "$INGOT_LIBS_ENV")")/bin/python" \
  -m tests.operators.launched tests.operators.all_samples "$@"
