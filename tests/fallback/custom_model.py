import torch


def build():
    def forward(x):
        scaled = torch.ops.custom.scale(x + 1, 0.5)
        return torch.ops.custom.above(scaled, 1.0) * 2, torch.nonzero(scaled < 0.75)

    return forward
