#!/usr/bin/env bash
# Runs a benchmark in the checkout, since it times the wrappers as users run them.
set -euo pipefail
cd "$BUILD_WORKSPACE_DIRECTORY"
exec tools/python -m "$@"
