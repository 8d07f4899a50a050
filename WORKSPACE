workspace(name = "rules_ingot")

load("//rules:repositories.bzl", "hub_model", "ingot_repositories")

ingot_repositories()

hub_model(
    name = "distilgpt2",
    folder_variable = "INGOT_DISTILGPT2_DIR",
    repo_id = "distilbert/distilgpt2",
    revision = "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    sha256 = {
        "config.json": "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a",
        "merges.txt": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
        "model.safetensors": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
        "tokenizer.json": "8414cab924d8b9b33013f0d221c5862f365ee9be39c5c2bfae8a5a9e970478a6",
        "vocab.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    },
)

hub_model(
    name = "minilm",
    folder_variable = "INGOT_MINILM_DIR",
    repo_id = "sentence-transformers/all-MiniLM-L6-v2",
    revision = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    sha256 = {
        "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        "vocab.txt": "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
    },
)
