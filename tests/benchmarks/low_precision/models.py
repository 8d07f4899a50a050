"""The models that Ingot builds, around unedited transformers."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, BertConfig, BertModel, Cache, LlamaConfig
from transformers.cache_utils import DynamicLayer

from ..pretrained import TokenStates
from ..pretrained import minilm as minilm
from .jobs import CONTEXT


class LayerBuffers(nn.Module):
    keys: Tensor
    values: Tensor

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        super().__init__()
        shape = (1, config.num_key_value_heads, CONTEXT, config.head_dim)
        for name in ("keys", "values"):
            self.register_buffer(name, torch.zeros(shape, dtype=dtype), persistent=False)


class InPlaceLayer(DynamicLayer):
    """Unlike a layer of `StaticCache`, it gives attention only the part that is filled."""

    def __init__(self, buffers: Any, length: int) -> None:
        super().__init__()
        self.buffers, self.length = buffers, length

    def get_seq_length(self) -> int:
        return self.length

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        end = self.length + keys.shape[2]
        self.buffers.keys[:, :, self.length : end] = keys
        self.buffers.values[:, :, self.length : end] = values
        self.length = end
        return self.buffers.keys[:, :, :end], self.buffers.values[:, :, :end]


class Decoder(nn.Module):
    """Both entries score the next token."""

    def __init__(self, config: Any, dtype: torch.dtype) -> None:
        super().__init__()
        # `to(dtype)` would round the rotary frequencies too.
        self.net = AutoModelForCausalLM.from_config(config, dtype=dtype)
        layers = range(config.num_hidden_layers)
        self.cache = nn.ModuleList(LayerBuffers(config, dtype) for _ in layers)

    def prefill(self, ids: Tensor) -> Tensor:
        return self.decode(ids, 0)

    def decode(self, ids: Tensor, position: int) -> Tensor:
        past = Cache(layers=[InPlaceLayer(buffers, position) for buffers in self.cache])
        logits: Tensor = self.net(ids, past_key_values=past, logits_to_keep=1).logits
        return logits[0, 0].float()


def smollm2(dtype: torch.dtype = torch.float32) -> nn.Module:
    config = LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        rope_parameters={"rope_type": "default", "rope_theta": 100_000},
        tie_word_embeddings=True,
    )
    return Decoder(config, dtype).eval()


def smollm2_bf16() -> nn.Module:
    return smollm2(torch.bfloat16)


def bert() -> nn.Module:
    return TokenStates(BertModel(BertConfig(), add_pooling_layer=False)).eval()
