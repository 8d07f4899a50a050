"""Published models. Their libraries are imported late, so that other cases do not pay for them."""

from typing import Any

import torch
from torch import Tensor, nn


def _published_weights(model: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    return load_file(hf_hub_download(model, "model.safetensors"))


class TokenStates(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, mask: Tensor) -> Any:
        return self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state


def minilm() -> nn.Module:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=384, intermediate_size=1536, num_attention_heads=12, num_hidden_layers=6
    )
    return TokenStates(BertModel(config, add_pooling_layer=False)).eval()


def load_minilm(model: nn.Module) -> None:
    published = _published_weights("sentence-transformers/all-MiniLM-L6-v2")
    names = model.state_dict()
    model.load_state_dict({name: published[name.removeprefix("encoder.")] for name in names})


def load_resnet18(model: nn.Module) -> None:
    """Fills `workloads.ConvNet`, which has ResNet-18's layers under other names."""
    published = _published_weights("timm/resnet18.a1_in1k")
    renames = {"0.0": "conv1", "0.1": "bn1", "13": "fc"}
    parts = {"first.0": "conv1", "first.1": "bn1", "second.0": "conv2", "second.1": "bn2"}
    parts |= {"skip.0": "downsample.0", "skip.1": "downsample.1"}
    for block in range(8):
        for ours, theirs in parts.items():
            renames[f"{block + 3}.{ours}"] = f"layer{block // 2 + 1}.{block % 2}.{theirs}"
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            module, _, field = name.rpartition(".")
            tensor.copy_(published[f"{renames[module]}.{field}"])


class NextToken(nn.Module):
    """One step of decoding. `past` is `[layers, 2, batch, heads, length, width]`."""

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, ids: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(past.shape[0]):
            cache.update(past[layer, 0], past[layer, 1], layer)
        logits = self.decoder(input_ids=ids, past_key_values=cache).logits
        newest = [part[:, :, -1] for layer in cache.layers for part in (layer.keys, layer.values)]
        return logits, torch.stack(newest)


def distilgpt2() -> nn.Module:
    from transformers import GPT2Config, GPT2LMHeadModel

    return NextToken(GPT2LMHeadModel(GPT2Config(n_layer=6))).eval()


def decoding_inputs(length: int = 32) -> tuple[Tensor, Tensor]:
    past = torch.randn(6, 2, 1, 12, length, 64, generator=torch.Generator().manual_seed(1))
    return torch.tensor([[464]]), past


def load_distilgpt2(model: nn.Module) -> None:
    published = _published_weights("distilbert/distilgpt2")
    published["lm_head.weight"] = published["transformer.wte.weight"]
    names = model.state_dict()
    model.load_state_dict({name: published[name.removeprefix("decoder.")] for name in names})
