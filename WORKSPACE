workspace(name = "rules_ingot")

load("//rules:repositories.bzl", "ingot_repositories")

ingot_repositories()

load("//examples/hub:models.bzl", "distilgpt2", "minilm")

distilgpt2(name = "distilgpt2")

minilm(name = "minilm")
