"""What is measured: the models, the forms that they run in, and the files of each."""

from dataclasses import dataclass
from pathlib import Path

LENGTH = 128  # Tokens in a prompt, and in an encoder's input.
LONG = 1024  # Tokens before a late step of decoding.
CONTEXT = 2048  # Tokens that a key-value cache has room for.
WINDOW = 512  # Tokens in each passage that quality is measured on.
WINDOWS = 4
SENTENCES = 48

DECODER = "smollm2"
ENCODERS = ("bert", "minilm")
PUBLISHED = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M",
    "bert": "google-bert/bert-base-uncased",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}

QUANTIZED_FORMS = ("int8", "int4", "int8-dynamic")
INGOT_FORMS = ("f32", "bf16", *QUANTIZED_FORMS)
# The form of llama.cpp that each of Ingot's is compared with.
LLAMA_PEERS = {"bf16": "F16", "int8": "Q8_0", "int4": "Q4_0"}
ENCODER_PEERS = ("ort", "openvino")
DECODER_FORMS = ("f32", *LLAMA_PEERS, *LLAMA_PEERS.values())
ENCODER_FORMS = ("f32", "int8", "int8-dynamic", *ENCODER_PEERS)

_SUFFIXES = {
    **dict.fromkeys(INGOT_FORMS, "ingot"),
    **dict.fromkeys(LLAMA_PEERS.values(), "gguf"),
    "ort": "onnx",
    "openvino": "xml",
}


@dataclass(frozen=True)
class Job:
    model: str
    form: str
    root: Path  # Has a folder for each model.

    @property
    def is_ingot(self) -> bool:
        return self.form in INGOT_FORMS

    @property
    def label(self) -> str:
        if self.is_ingot:
            return f"Ingot {self.form}"
        names = {"ort": "ONNX Runtime int8", "openvino": "OpenVINO int8"}
        return names.get(self.form, f"llama.cpp {self.form}")

    @property
    def folder(self) -> Path:
        return self.root / self.model

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def reference(self) -> Path:
        """Inputs, and eager's results for them in f32."""
        return self.folder / "reference.safetensors"

    @property
    def built(self) -> Path:
        return self.folder / f"{self.form}.{_SUFFIXES[self.form]}"
