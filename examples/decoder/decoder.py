"""A one-layer decoder whose two entry points share a key-value cache."""

import torch
from torch import Tensor, nn

VOCABULARY, WIDTH, CONTEXT = 50, 32, 64


class Decoder(nn.Module):
    keys: Tensor
    values: Tensor
    length: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(CONTEXT, WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY)
        # The entries write these buffers, which makes them the program's state.
        self.register_buffer("keys", torch.zeros(CONTEXT, WIDTH), persistent=False)
        self.register_buffer("values", torch.zeros(CONTEXT, WIDTH), persistent=False)
        self.register_buffer("length", torch.tensor(0), persistent=False)

    def prefill(self, prompt: Tensor) -> Tensor:
        """Starts a new text, and scores the token that comes next."""
        self.length.zero_()
        return self._extend(prompt)

    def decode(self, token: Tensor) -> Tensor:
        return self._extend(token)

    def _extend(self, tokens: Tensor) -> Tensor:
        places = self.length + torch.arange(tokens.shape[0])
        x = self.tokens(tokens) + self.positions(places)
        query, key, value = self.project(x).chunk(3, dim=-1)
        self.keys.index_copy_(0, places, key)
        self.values.index_copy_(0, places, value)
        self.length += tokens.shape[0]
        scores = self.keys @ query[-1] / WIDTH**0.5
        scores = scores.masked_fill(torch.arange(CONTEXT) >= self.length, -torch.inf)
        logits: Tensor = self.head(x[-1] + scores.softmax(dim=0) @ self.values)
        return logits


def build() -> Decoder:
    torch.manual_seed(0)
    return Decoder().eval()
