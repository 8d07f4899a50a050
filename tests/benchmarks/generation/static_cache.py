"""A small Llama that keeps transformers' StaticCache as its state."""

import torch
from torch import Tensor, nn
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

VOCABULARY, HEAD = 1000, 64


class Decoder(nn.Module):
    def __init__(self, room: int, layers: int = 4, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        config = LlamaConfig(
            vocab_size=VOCABULARY,
            hidden_size=4 * HEAD,
            intermediate_size=8 * HEAD,
            num_hidden_layers=layers,
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=room,
        )
        self.net: nn.Module = LlamaForCausalLM(config)
        self.net.to(dtype).eval()
        self.cache = StaticCache(config, max_cache_len=room)
        self.cache.early_initialization(1, 2, HEAD, dtype, torch.device("cpu"))

    def forward(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.net(ids, past_key_values=self.cache, logits_to_keep=1).logits
        return logits


def small() -> nn.Module:
    return Decoder(256).eval()


def large() -> nn.Module:
    return Decoder(8192).eval()
