"""One embedding table of more than 2 GiB. Each row starts with its own number."""

import torch

ROWS, WIDTH = 1_100_000, 512


def build():
    weight = torch.zeros(ROWS, WIDTH)
    weight[:, 0] = torch.arange(ROWS)
    weight[-1, -1] = 7
    return torch.nn.Embedding.from_pretrained(weight)
