"""Which of a Hub repository's files a PyTorch model needs: its settings, and its weights once."""

import posixpath
import re
from collections.abc import Iterable

# Settings, vocabularies, chat templates and the model's own code.
_SMALL = re.compile(r".+\.(json|txt|model|spm|codes|bpe|vocab|tiktoken|jinja|ya?ml|py)")
# These hold the same model for other runtimes, or are left over from training.
_OTHER_FOLDER = re.compile(r"\..*|onnx.*|openvino.*|coreml|metal|original|runs|checkpoint-\d+")

_SAFE, _PICKLED = (
    r"(\w+_)?model{}\.safetensors",
    r"(pytorch_model|\w+_(pytorch_)?model){}\.bin",
)
_SHARD = r"-\d+-of-\d+"
# The names that Hugging Face's libraries look for, in the order in which they do.
_USUAL_WEIGHTS = [form.format(part) for form in (_SAFE, _PICKLED) for part in ("", _SHARD)]
_USUAL_WEIGHTS = [rf"(?!openvino){pattern}" for pattern in _USUAL_WEIGHTS]
_OTHER_WEIGHTS = [r".+\.safetensors", r"(?!openvino|training_args).+\.(pt|pth|bin|ckpt)"]


def _weights(names: list[str], formats: list[str]) -> set[str]:
    """Each folder's files of the first format that it has."""
    best: dict[str, str] = {}
    return {
        name
        for pattern in formats
        for name in names
        if re.fullmatch(pattern, posixpath.basename(name))
        and best.setdefault(posixpath.dirname(name), pattern) == pattern
    }


def default_files(listing: Iterable[str]) -> list[str]:
    names = [
        name
        for name in listing
        if not any(map(_OTHER_FOLDER.fullmatch, name.split("/")[:-1]))
        and not posixpath.basename(name).startswith(".")
    ]
    weights = _weights(names, _USUAL_WEIGHTS) or _weights(names, _OTHER_WEIGHTS)
    shards = [name for name in weights if re.search(_SHARD, name)]
    indices = {re.sub(_SHARD, "", name) + ".index.json" for name in shards}
    return sorted(
        name
        for name in names
        if name in weights
        or (_SMALL.fullmatch(name) and (".index." not in name or name in indices))
    )
