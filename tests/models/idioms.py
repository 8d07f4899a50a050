"""Things that users' own models do, each with dynamic sizes."""

import enum
import importlib
import math

import torch
import torch.nn.functional as F
import transformers as hf
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .case import case, with_trained_look

SEQUENCE = case("forward(x: f32[B, T, 8])", B=(1, 16), T=(2, 64))
IMAGE = case("forward(x: f32[B, 4, H, W])", B=(1, 16), H=(8, 64), W=(8, 64))
PADDED = case("forward(x: f32[B, T, 8], lengths: i64[B] in 1..3)", B=(1, 16), T=(3, 64))


class Model(nn.Module):
    """`function(*layers, *inputs)`, as a module."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, with_trained_look(nn.ModuleList(layers))

    def forward(self, x, lengths=None):
        return self.function(*self.layers, x, *([] if lengths is None else [lengths]))


@SEQUENCE
def recurrent_layers():
    layers = nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True, proj_size=3), nn.GRU(6, 4)
    return Model(lambda lstm, gru, x: gru(lstm(x)[0]), *layers)


@PADDED
def packed_sequences():
    def run(lstm, gru, x, lengths):
        packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
        states, (hidden, cell) = lstm(packed)
        states, last = gru(states)
        return hidden, cell, last, pad_packed_sequence(states, True, -1.0, total_length=x.size(1))

    return Model(run, nn.LSTM(8, 6, 2, bidirectional=True), nn.GRU(12, 4))


@SEQUENCE
def encoder_and_decoder():
    def run(transformer, x):
        mask = transformer.generate_square_subsequent_mask(x.size(1) - 1)
        return transformer(x, x[:, :-1], tgt_mask=mask)

    return Model(run, nn.Transformer(8, 2, 1, 1, 16, batch_first=True))


@SEQUENCE
def rotary_embedding_in_complex_numbers():
    turns = torch.polar(torch.ones(64, 4), torch.arange(64.0)[:, None] / torch.arange(1.0, 5))

    def rotate(x):
        pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
        turned = pairs * turns[: x.size(1)]
        return torch.view_as_real(turned).flatten(2), (turned.conj() + 1j).transpose(0, 1).abs()

    return Model(rotate)


@SEQUENCE
def recurrence_in_complex_numbers():
    decay, mixing = (
        torch.polar(torch.rand(8), torch.randn(8)),
        torch.randn(8, 4, dtype=torch.cfloat),
    )

    def run(x):
        inputs = x.to(torch.cfloat) @ torch.cat([mixing, mixing * 1j], 1)
        states = [torch.zeros_like(inputs[:, 0])]
        for t in range(x.size(1)):
            states.append(decay * states[-1] + inputs[:, t])
        return torch.view_as_real(torch.stack(states, 1).sum(-1))

    return Model(run)


@SEQUENCE
def distributions():
    def run(x):
        normal, beta = torch.distributions.Normal(x, x.exp()), torch.distributions.Beta(x.exp(), 2)
        return normal.log_prob(x * 2), normal.icdf(x.sigmoid()), beta.entropy()

    return Model(run)


@SEQUENCE
def losses():
    def run(x):
        classes = x.argmin(-1).flatten()
        return F.cross_entropy(x.flatten(0, 1), classes, label_smoothing=0.1), F.mse_loss(x, x * 2)

    return Model(run)


@SEQUENCE
def positions_from_the_length():
    def run(x):
        return x[:, : math.floor(x.size(1) * 0.8)], torch.linspace(0, 1, x.size(1))

    return Model(run)


@SEQUENCE
def unused_random_number():
    def run(x):
        chance, is_training = torch.rand([]), False
        return x if is_training and chance < 0.1 else -x

    return Model(run)


@IMAGE
def pooling_over_the_whole_image():
    return Model(lambda x: F.avg_pool2d(x, x.shape[2:]) + F.max_pool2d(x, kernel_size=x.shape[2:]))


@IMAGE
def spatial_transformer():
    def warp(x):
        grid = F.affine_grid(x[:, :2, 0, :3], x.size(), align_corners=False)
        return F.grid_sample(x, grid, align_corners=False)

    return Model(warp)


@IMAGE
def resizing():
    def run(x):
        return F.interpolate(x, scale_factor=0.6), F.adaptive_avg_pool2d(x, (3, 5))

    return Model(run)


@case("forward(input_ids: i64[B, T] in 0..199)", B=(1, 16), T=(2, 64))
def mixture_of_experts():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "vocab_size": 200}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 4}
    return hf.MixtralForCausalLM(hf.MixtralConfig(use_cache=False, **sizes, **heads))


@case("forward(input_ids: i64[2, T] in 0..199)", unreached="modeling_mixtral.py", T=(2, 64))
def busy_experts():
    """With the experts' own Python loop, which visits only those that got a token."""
    sizes = {"vocab_size": 200, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 6}
    config = hf.MixtralConfig(use_cache=False, experts_implementation="eager", **sizes, **heads)
    return with_trained_look(hf.MixtralForCausalLM(config))


def _detr_processor():
    """Its module imports a name from Pillow, which post-processing does not use."""
    image_utils = importlib.import_module("transformers.image_utils")
    vars(image_utils).setdefault(
        "PILImageResampling", enum.IntEnum("Resampling", "NEAREST BILINEAR")
    )
    module = importlib.import_module("transformers.models.detr.image_processing_pil_detr")
    return object.__new__(module.DetrImageProcessorPil)


class _Detector(nn.Module):
    def __init__(self, model, threshold):
        super().__init__()
        self.model, self.threshold, self.processor = model, threshold, _detr_processor()

    def forward(self, pixel_values, sizes):
        outputs = self.model(pixel_values)
        return self.processor.post_process_object_detection(outputs, self.threshold, sizes)


@case("forward(pixel_values: f32[B, 3, 32, 48], sizes: i64[B, 2] in 100..900)", B=(1, 2))
def detr_with_post_processing():
    backbone = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    sizes = {"d_model": 16, "num_queries": 12, "num_labels": 3, "init_std": 0.4}
    config = hf.DetrConfig(backbone_config=backbone, **sizes, **layers)
    return _Detector(with_trained_look(hf.DetrForObjectDetection(config)), 0.68)
