matrix:
  platform: [ubuntu2204]
  bazel: [7.x, 8.x, 9.x]
tasks:
  hello:
    name: Export a model and compare it with PyTorch
    platform: ${{ platform }}
    bazel: ${{ bazel }}
    shell_commands:
      - sudo curl -fsSL -o /usr/local/bin/micromamba https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
      - sudo chmod +x /usr/local/bin/micromamba
    build_targets: ["@rules_ingot//examples/hello"]
    test_targets: ["@rules_ingot//examples/hello:classifier_test"]
