name: CI

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "0 3 * * 0"

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # Users' workspaces, with Bazel's own releases and its registry's modules.
  bazel:
    runs-on: ubuntu-22.04
    strategy:
      fail-fast: false
      matrix:
        version: [7.7.1, 8.7.0, 9.0.0]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Download Bazel
        env:
          VERSION: ${{ matrix.version }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/bazel" \
            "https://github.com/bazelbuild/bazel/releases/download/$VERSION/bazel-$VERSION-linux-x86_64"
          chmod +x "$RUNNER_TEMP/bazel"
      - run: tools/python -m pytest tests/bazel --ignore=tests/bazel/slow --bazel="$RUNNER_TEMP/bazel"

  slow:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-22.04
    strategy:
      fail-fast: false
      matrix:
        stage:
          - cache-peers
          - capture-pythons
          - from-source
          - generation
          - gpu-folder
          - hub
          - monorepo
          - own-python
          - remote-execution
          - tokenizer
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run ${{ matrix.stage }}
