"""Converts a published Llama model for llama.cpp."""

import ctypes
import tempfile
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoConfig

from .jobs import PUBLISHED, Job


def _interleave_halves(weight: Tensor, heads: int) -> Tensor:
    """transformers rotates a head's two halves together, and llama.cpp its neighbouring pairs."""
    return weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).reshape(weight.shape)


def _describe(writer: Any, config: Any) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")  # Every contender is given tokens.


def _write_f16(job: Job, path: Path) -> None:
    config = AutoConfig.from_pretrained(PUBLISHED[job.model])
    writer = gguf.GGUFWriter(path, "llama")
    _describe(writer, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, weight in load_file(job.weights).items():
        if heads := rotated.get(name.split(".")[-2]):
            weight = _interleave_halves(weight, heads)
        stored = weight.half() if weight.dim() > 1 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(job: Job, path: Path) -> None:
    if job.form == "F16":
        _write_f16(job, path)
        return
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{job.form}")
    with tempfile.TemporaryDirectory(dir=job.folder) as scratch:
        source = Path(scratch) / "source.gguf"
        _write_f16(job, source)
        if llama_cpp.llama_model_quantize(bytes(source), bytes(path), ctypes.byref(options)):
            raise RuntimeError(f"llama.cpp could not quantise to {job.form}")
