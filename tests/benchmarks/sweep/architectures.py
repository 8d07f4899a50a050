"""The sweep's models, with random weights. Each takes one tensor, whose first axis is the batch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tests.models.timm_library import timm

from . import written


@dataclass(frozen=True)
class Architecture:
    """An axis that is a pair has a range up to its second number, and is timed at its first.

    No change to the compiler may be chosen by looking at a model that `is_held_out`.
    """

    make: Callable[[], nn.Module]
    shape: tuple[int | tuple[int, int], ...]
    ids: int = 0  # The count of ids, if it takes those.
    is_held_out: bool = False


class _FirstOutput(nn.Module):
    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: Tensor) -> Tensor:
        outputs = self.net(x)
        first: Tensor = outputs if torch.is_tensor(outputs) else outputs[0]
        return first


def _of_transformers(name: str, **sizes: Any) -> nn.Module:
    import transformers

    kind = getattr(transformers, name)
    net = kind(kind.config_class(**sizes))
    return _FirstOutput(net.encoder if name == "WhisperModel" else net)


def _hf(name: str, **sizes: Any) -> Callable[[], nn.Module]:
    return partial(_of_transformers, name, **sizes)


def _timm(name: str, is_held_out: bool = False, side: int = 224) -> Architecture:
    return Architecture(lambda: timm().create_model(name), (3, side, side), 0, is_held_out)


_TOKENS, _SAMPLES = ((128, 512),), ((48_000, 480_000),)
_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "intermediate_size": 1536}
_WHISPER = {"vocab_size": 100, "pad_token_id": 0, "encoder_layers": 2, "decoder_layers": 1}

ARCHITECTURES = {
    "bert_base": Architecture(_hf("BertModel"), _TOKENS, 30_000),
    "t5_encoder": Architecture(_hf("T5EncoderModel"), _TOKENS, 30_000),
    "deberta": Architecture(
        _hf("DebertaV2Model", vocab_size=30_000, num_hidden_layers=6, **_SMALL),
        *(_TOKENS, 30_000, True),
    ),
    "vit": _timm("vit_small_patch16_224"),
    "dinov2": Architecture(_hf("Dinov2Model", **_SMALL), (3, 224, 224), is_held_out=True),
    "swin": _timm("swin_tiny_patch4_window7_224"),
    "mobilevit": _timm("mobilevit_xs", True, side=256),
    "convnext": _timm("convnext_tiny"),
    "resnet50": _timm("resnet50"),
    "resnext": _timm("resnext26ts", side=256),
    "regnet": _timm("regnety_008", True),
    "densenet": _timm("densenet121"),
    "efficientnet": _timm("efficientnet_b0"),
    "efficientnet_v2": _timm("tf_efficientnetv2_b0", True),
    "mobilenet_v2": _timm("mobilenetv2_100"),
    "mobilenet_v3": _timm("mobilenetv3_large_100", True),
    "segformer": Architecture(_hf("SegformerForSemanticSegmentation"), (3, 256, 256)),
    "unet": Architecture(partial(written.UNet, False), (3, 128, 128)),
    "unet_bilinear": Architecture(partial(written.UNet, True), (3, 128, 128), is_held_out=True),
    "image_to_image": Architecture(written.image_to_image, (3, 128, 128)),
    "style_transfer": Architecture(written.style_transfer, (3, 128, 128), is_held_out=True),
    "upscaler": Architecture(written.upscaler, (3, 64, 64)),
    "image_generator": Architecture(written.image_generator, (100, 1, 1)),
    "detector": Architecture(written.Detector, (3, 320, 320)),
    "hifigan": Architecture(
        _hf("SpeechT5HifiGan", upsample_initial_channel=128, initializer_range=0.05),
        ((100, 2000), 80),
    ),
    "wav2vec2": Architecture(_hf("Wav2Vec2Model", num_hidden_layers=2), _SAMPLES),
    "whisper_encoder": Architecture(_hf("WhisperModel", **_WHISPER), (80, 3000), is_held_out=True),
    "separable_speech": Architecture(written.separable_speech, (64, (500, 4000))),
    "lstm": Architecture(partial(written.Recurrent, nn.LSTM, 512), ((100, 4096), 128)),
    "gru": Architecture(partial(written.Recurrent, nn.GRU, 384), ((100, 4096), 128), 0, True),
    "recommender": Architecture(written.Recommender, (256, 16), 10_000),
    "graph_network": Architecture(written.GraphNetwork, (2048, 64)),
    "poolformer": _timm("poolformer_s12", True),
}


def model(name: str) -> nn.Module:
    torch.manual_seed(0)
    return ARCHITECTURES[name].make().eval()


@torch.no_grad()
def calibrate(name: str, net: nn.Module) -> None:
    """With fresh statistics, a deep network's values would vanish or explode."""
    norms = [x for x in net.modules() if isinstance(x, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
        # A residual branch may start with a scale of 0, which a peer could fold away.
        norm.weight.uniform_(0.3, 0.7)
    if norms:
        net(*inputs(name, 4))
    net.eval()


def inputs(name: str, batch: int) -> tuple[Tensor]:
    architecture, generator = ARCHITECTURES[name], torch.Generator().manual_seed(0)
    shape = [batch, *(axis[0] if isinstance(axis, tuple) else axis for axis in architecture.shape)]
    if architecture.ids:
        return (torch.randint(architecture.ids, shape, generator=generator),)
    return (torch.randn(shape, generator=generator),)


def declaration(name: str) -> tuple[str, tuple[str, ...]]:
    """The entry, and the ranges of its sizes."""
    architecture, axes, dims = ARCHITECTURES[name], ["B"], ["B=1..64"]
    for axis in architecture.shape:
        axes.append("T" if isinstance(axis, tuple) else str(axis))
        dims += [f"T={axis[0] // 8}..{axis[1]}"] if isinstance(axis, tuple) else []
    kind = "i64" if architecture.ids else "f32"
    return f"forward(x: {kind}[{', '.join(axes)}])", tuple(dims)
