"""Published models, as their libraries define them: shrunken, or `full` with their weights."""

import torch
import transformers as hf

from .case import case, with_trained_look
from .timm_library import timm

BATCH, LENGTH = (1, 64), (1, 128)
IDS = "input_ids: i64[B, T] in 0..999"
MASK = "attention_mask: i64[B, T] in 0..1"


def _transformer(kind, name, full, **shrunken):
    if full:
        return kind.from_pretrained(name)
    return with_trained_look(kind(kind.config_class(**shrunken)))


@case(f"forward({IDS}, {MASK})", B=BATCH, T=LENGTH)
def distilbert(full=False):
    name = "distilbert/distilbert-base-uncased"
    sizes = {"vocab_size": 1000, "dim": 48, "hidden_dim": 80, "n_layers": 2, "n_heads": 3}
    return _transformer(hf.DistilBertModel, name, full, **sizes)


@case(f"forward({IDS})", B=BATCH, T=LENGTH)
def distilgpt2(full=False):
    sizes = {"vocab_size": 1000, "n_embd": 48, "n_layer": 2, "n_head": 3}
    sizes |= {"bos_token_id": 0, "eos_token_id": 0}
    model = _transformer(hf.GPT2LMHeadModel, "distilbert/distilgpt2", full, **sizes)
    model.config.use_cache = False
    return model


class T5(hf.T5ForConditionalGeneration):
    def encode(self, input_ids, attention_mask):
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state

    def decode(self, ids, encoded, attention_mask):
        given = {"encoder_outputs": (encoded,), "attention_mask": attention_mask}
        return self(decoder_input_ids=ids, use_cache=False, **given).logits


@case(
    f"encode({IDS}, {MASK})",
    f"decode(ids: i64[B, S] in 0..999, encoded: f32[B, T, 512], {MASK})",
    B=BATCH,
    T=LENGTH,
    S=LENGTH,
)
def t5(full=False):
    sizes = {"vocab_size": 1000, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 3}
    return _transformer(T5, "google-t5/t5-small", full, **sizes)


@case("forward(pixel_values: f32[B, 3, 224, 224])", B=(1, 4))
def vit(full=False):
    sizes = {"hidden_size": 48, "intermediate_size": 80, "num_attention_heads": 3}
    name = "google/vit-base-patch16-224"
    return _transformer(hf.ViTForImageClassification, name, full, num_hidden_layers=2, **sizes)


@case("forward(input_features: f32[B, 80, 3000])", B=(1, 2))
def whisper_encoder(full=False):
    sizes = {"d_model": 24, "encoder_layers": 1, "encoder_ffn_dim": 64, "decoder_layers": 0}
    return _transformer(hf.WhisperModel, "openai/whisper-tiny", full, **sizes).encoder


class _LogMel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.extractor = hf.WhisperFeatureExtractor()

    def forward(self, wave):
        return torch.from_numpy(self.extractor._torch_extract_fbank_features(wave.numpy()))


@case("forward(wave: f32[B, S])", B=(1, 4), S=(1590, 480_000))
def whisper_log_mel(full=False):
    return _LogMel()


@case("forward(x: f32[B, 3, H, W])", B=(1, 4), H=(32, 512), W=(32, 512))
def resnet18(full=False):
    if full:
        return timm().create_model("resnet18.a1_in1k", pretrained=True)
    return with_trained_look(timm().create_model("resnet18", channels=(16, 16, 32, 48)))
