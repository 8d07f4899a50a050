"""Common architectures, with random weights."""

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn

from .case import case, with_trained_look
from .timm_library import timm

BATCH, LENGTH = (1, 64), (1, 512)


@case(
    "forward(input_ids: i64[B, T] in 0..199, attention_mask: i64[B, T] in 0..1)", B=BATCH, T=LENGTH
)
def llama():
    config = hf.LlamaConfig(
        vocab_size=200,
        hidden_size=64,
        intermediate_size=112,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        use_cache=False,
    )
    return with_trained_look(hf.LlamaForCausalLM(config))


@case("forward(x: f32[B, 3, 64, 48])", B=(1, 8))
def mobilenet():
    return with_trained_look(timm().create_model("mobilenetv3_small_050", num_classes=10))


def _convolutions(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1, padding_mode="reflect"),
        nn.GroupNorm(2, outputs),
        nn.SiLU(),
    )


class UNet(nn.Module):
    """Goes up once by a transposed convolution and once by interpolation, at any image size."""

    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(_convolutions(*pair) for pair in [(3, 8), (8, 16), (16, 32)])
        self.spread = nn.ConvTranspose2d(32, 16, 2, stride=2)
        self.up = nn.ModuleList([_convolutions(32, 16), _convolutions(24, 8)])
        self.head = nn.Conv2d(8, 2, 1)

    def forward(self, x):
        top = self.down[0](x)
        middle = self.down[1](F.max_pool2d(top, 2))
        x = self.spread(self.down[2](F.max_pool2d(middle, 2)))
        rows, columns = middle.size(2) - x.size(2), middle.size(3) - x.size(3)
        x = F.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
        x = self.up[0](torch.cat([middle, x], dim=1))
        x = F.interpolate(x, size=top.shape[2:], mode="bilinear", align_corners=False)
        return self.head(self.up[1](torch.cat([top, x], dim=1)))


@case("forward(x: f32[B, 3, H, W])", B=(1, 4), H=(8, 256), W=(8, 256))
def unet():
    return with_trained_look(UNet())


class PaddedEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(48, 4, 80, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)

    def forward(self, x):
        return self.encoder(x)

    def causal(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.size(1))
        return self.encoder(x, mask=mask)

    def padded(self, x, lengths):
        return self.encoder(x, src_key_padding_mask=torch.arange(x.size(1)) >= lengths[:, None])


@case(
    "forward(x: f32[B, T, 48])",
    "causal(x: f32[B, T, 48])",
    "padded(x: f32[B, T, 48], lengths: i64[B] in 1..20)",
    B=BATCH,
    T=LENGTH,
)
def transformer_encoder():
    return with_trained_look(PaddedEncoder())
