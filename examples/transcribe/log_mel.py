"""Whisper's features, as transformers computes them."""

import torch
from transformers import WhisperFeatureExtractor


class LogMel(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.extractor = WhisperFeatureExtractor()

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        # The public method only adds padding, which it does in lists of Python's.
        return torch.from_numpy(self.extractor._torch_extract_fbank_features(samples.numpy()))
