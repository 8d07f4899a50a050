bcr_test_module:
  module_path: tests/consumer
  matrix:
    platform: [ubuntu2204]
    bazel: [7.x, 8.x, 9.x]
  tasks:
    consumer:
      name: Export models and compare them with PyTorch
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      shell_commands:
        - sudo curl -fsSL -o /usr/local/bin/micromamba https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64
        - sudo chmod +x /usr/local/bin/micromamba
      build_targets: [//...]
      test_targets: [//...]
