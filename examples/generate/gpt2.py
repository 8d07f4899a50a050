"""distilgpt2 as transformers defines it, with one step of greedy generation as an entry."""

import torch
from transformers import DynamicCache, GPT2LMHeadModel


# A subclass, not a wrapper, so that the weights keep their published names.
class Generator(GPT2LMHeadModel):
    def step(self, ids: torch.Tensor, cache: torch.Tensor) -> dict[str, torch.Tensor]:
        """Reads `ids`, which follow the tokens whose keys and values are in `cache`.

        `cache` is [layers, 2, batch, heads, tokens, width], and at first has no tokens.
        """
        past = DynamicCache()
        for layer in range(self.config.n_layer):
            past.update(cache[layer, 0], cache[layer, 1], layer)
        logits = self(input_ids=ids, past_key_values=past, use_cache=True, logits_to_keep=1).logits
        parts = [part for layer in past.layers for part in (layer.keys, layer.values)]
        return {"token": logits.argmax(-1), "cache": torch.stack(parts).unflatten(0, (-1, 2))}


def build() -> torch.nn.Module:
    model: torch.nn.Module = Generator.from_pretrained("distilbert/distilgpt2")
    return model
