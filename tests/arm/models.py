import torch
from torch import nn

ENTRY = "forward(x: f32[T, 96])"


class Products(nn.Module):
    """A product of each type of weight."""

    def __init__(self) -> None:
        super().__init__()
        self.wide, self.quantized = nn.Linear(96, 64), nn.Linear(96, 64)
        self.f16, self.bf16 = nn.Linear(96, 64).half(), nn.Linear(96, 64).bfloat16()

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.wide(x), self.quantized(x), self.f16(x.half()), self.bf16(x.bfloat16())


def products() -> nn.Module:
    torch.manual_seed(0)
    return Products().eval()


def flags(form: str) -> list[str]:
    return [f"--quantize={form}", "--quantize-except=wide", "--quantize-except=*16"]
