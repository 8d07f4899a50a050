"""The models that Ingot builds, around unedited transformers."""

import torch
from torch import nn
from transformers import AutoModelForCausalLM, BertConfig, BertModel, LlamaConfig

from ..pretrained import TokenStates
from ..pretrained import minilm as minilm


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
    # `to(dtype)` would round the rotary frequencies too.
    model: nn.Module = AutoModelForCausalLM.from_config(config, dtype=dtype)
    return model


def smollm2_bf16() -> nn.Module:
    return smollm2(torch.bfloat16)


def bert() -> nn.Module:
    return TokenStates(BertModel(BertConfig(), add_pooling_layer=False)).eval()
