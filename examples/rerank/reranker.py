"""A cross-encoder, as transformers loads it."""

from torch import nn
from transformers import AutoModelForSequenceClassification


def build() -> nn.Module:
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model: nn.Module = AutoModelForSequenceClassification.from_pretrained(name)
    return model
