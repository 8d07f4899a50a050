workspace(name = "rules_ingot")

load("//rules:repositories.bzl", "ingot_repositories")

ingot_repositories()
