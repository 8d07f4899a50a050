#!/usr/bin/env bash
# What `quantize` gives a Bazel target: a line in its header, and `:name.compare`.
set -euo pipefail
grep 'quantized to int4' "$2"
header='{"ids":{"dtype":"I64","shape":[1],"data_offsets":[0,8]}}'
printf '\x38\0\0\0\0\0\0\0%s\x07\0\0\0\0\0\0\0' "$header" >"$TEST_TMPDIR/inputs"
report=$("$1" --inputs "$TEST_TMPDIR/inputs")
echo "$report"
[[ $report == *"worst 2 of 2"*"%  down.weight"* && $report != *up.weight* ]]
