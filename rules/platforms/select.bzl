"""Chooses by the target platform, and refuses those that Ingot does not build for."""

visibility(["//rules/...", "//third_party/..."])

def by_architecture(x86_64, aarch64):
    return select(
        {
            Label(":is_linux_aarch64"): aarch64,
            Label(":is_linux_x86_64"): x86_64,
        },
        no_match_error = "Ingot builds programs only for Linux on x86_64 or aarch64. Use --platforms=@rules_ingot//rules/platforms:linux_x86_64 or :linux_aarch64, or a platform of your own with that system and CPU.",
    )
