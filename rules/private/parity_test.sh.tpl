#!/usr/bin/env bash
# Launcher of a torch_parity_test. Bazel starts it in the workspace's runfiles.
set -euo pipefail
export INGOT_PYTHON_ENV=$PWD/{python_env}
export INGOT_CLANG_ENV=$PWD/{clang_env}
export INGOT_LIBRARY=$PWD/{library}
export PYTHONPATH=$PWD/{package_root}
exec ./{command} "$@"
