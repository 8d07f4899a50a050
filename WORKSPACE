workspace(name = "rules_ingot")

load("//rules:repositories.bzl", "ingot_repositories")

ingot_repositories()

load("//examples/embed:download.bzl", "minilm")

minilm(name = "minilm")
