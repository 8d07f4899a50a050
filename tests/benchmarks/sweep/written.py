"""Common kinds of network that users write by hand."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _double(inputs: int, outputs: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, is_bilinear: bool) -> None:
        super().__init__()
        widths = (16, 32, 64, 128)
        self.down = nn.ModuleList(map(_double, (3, *widths), widths))
        self.grow, self.up = nn.ModuleList(), nn.ModuleList()
        for width in widths[-2::-1]:
            bilinear = nn.Upsample(scale_factor=2, mode="bilinear")
            self.grow.append(
                bilinear if is_bilinear else nn.ConvTranspose2d(2 * width, width, 2, 2)
            )
            self.up.append(_double((3 if is_bilinear else 2) * width, width))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for number, down in enumerate(self.down):
            skips.append(x := down(F.max_pool2d(x, 2) if number else x))
        for grow, up, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = up(torch.cat([skip, grow(x)], 1))
        scores: Tensor = self.head(x)
        return scores


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        change: Tensor = super().forward(input)
        return input + change


def image_to_image() -> nn.Module:
    def block(width: int) -> nn.Module:
        return Residual(nn.GroupNorm(8, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1))

    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 64, 3, 2, 1), block(64), block(64)),
        *(nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.SiLU()),
        *(nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(32, 3, 3, padding=1)),
    )


def style_transfer() -> nn.Module:
    def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return [convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    blocks = [Residual(*layer(64, 64, 3), *layer(64, 64, 3)[:2]) for _ in range(3)]
    return nn.Sequential(
        *(*layer(3, 16, 9), *layer(16, 32, 3, 2), *layer(32, 64, 3, 2), *blocks),
        *(nn.Upsample(scale_factor=2), *layer(64, 32, 3)),
        *(nn.Upsample(scale_factor=2), *layer(32, 16, 3), layer(16, 3, 9)[0]),
    )


def upscaler() -> nn.Module:
    def convolution(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    blocks = [Residual(convolution(48, 48), nn.PReLU(48), convolution(48, 48)) for _ in range(4)]
    grow = convolution(48, 192), nn.PixelShuffle(2)
    return nn.Sequential(convolution(3, 48), *blocks, *grow, convolution(48, 3))


def image_generator() -> nn.Module:
    layers: list[nn.Module] = [nn.ConvTranspose2d(100, 512, 4, bias=False)]
    for inputs, outputs in ((512, 256), (256, 128), (128, 64), (64, 3)):
        grow = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
        layers += [nn.BatchNorm2d(inputs), nn.ReLU(), grow]
    return nn.Sequential(*layers, nn.Tanh())


class Detector(nn.Module):
    """A backbone, a feature pyramid and a head for each scale."""

    def __init__(self) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
            convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())

        widths = (16, 32, 64, 128, 256)
        self.stages = nn.ModuleList(
            nn.Sequential(layer(a, b, 3, 2), Residual(layer(b, b // 2, 1), layer(b // 2, b, 3)))
            for a, b in zip((3, *widths), widths, strict=False)
        )
        self.pool = layer(4 * 256, 256, 1)
        self.merges = nn.ModuleList(layer(3 * width, width, 3) for width in (128, 64))
        self.heads = nn.ModuleList(nn.Conv2d(width, 85, 1) for width in (256, 128, 64))

    def forward(self, x: Tensor) -> Tensor:
        features = []
        for stage in self.stages:
            features.append(x := stage(x))
        pools = [x]
        for _ in range(3):
            pools.append(F.max_pool2d(pools[-1], 5, 1, 2))
        levels = [self.pool(torch.cat(pools, 1))]
        for merge, feature in zip(self.merges, features[-2::-1], strict=False):
            levels.append(merge(torch.cat([F.interpolate(levels[-1], scale_factor=2), feature], 1)))
        boxes = [head(level).flatten(2) for head, level in zip(self.heads, levels, strict=True)]
        return torch.cat(boxes, 2).transpose(1, 2).sigmoid()


def separable_speech() -> nn.Module:
    def layer(size: int) -> list[nn.Module]:
        depthwise = nn.Conv1d(256, 256, size, padding=size // 2, groups=256)
        return [depthwise, nn.Conv1d(256, 256, 1), nn.BatchNorm1d(256), nn.ReLU()]

    blocks = [Residual(*layer(size), *layer(size)) for size in (33, 39, 51, 63)]
    return nn.Sequential(nn.Conv1d(64, 256, 33, 2, 16), *blocks, nn.Conv1d(256, 29, 1))


class Recurrent(nn.Module):
    def __init__(self, kind: type[nn.LSTM | nn.GRU], width: int) -> None:
        super().__init__()
        self.layers, self.head = kind(128, width, 2, batch_first=True), nn.Linear(width, 32)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.head(self.layers(x)[0])
        return scores


class Recommender(nn.Module):
    """Each item of the batch is a user with 256 candidates."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(10_000, 32) for _ in range(16))
        self.top = nn.Sequential(
            *(nn.Linear(16 * 16 + 32, 256), nn.ReLU(), nn.Linear(256, 64), nn.ReLU()),
            *(nn.Linear(64, 1), nn.Sigmoid()),
        )

    def forward(self, ids: Tensor) -> Tensor:
        ids = ids.flatten(0, 1)
        rows = torch.stack([table(ids[:, i]) for i, table in enumerate(self.tables)], 1)
        scores: Tensor = self.top(
            torch.cat([(rows @ rows.transpose(1, 2)).flatten(1), rows[:, 0]], 1)
        )
        return scores


class GraphNetwork(nn.Module):
    """Passes messages along the edges of one graph of 2,048 nodes."""

    edges: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("edges", torch.randint(2048, (2, 16_384)))
        self.layers = nn.ModuleList(nn.Linear(128, 64) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            messages = x[:, self.edges[0]]
            targets = self.edges[1, None, :, None].expand_as(messages)
            sums = torch.zeros_like(x).scatter_add(1, targets, messages)
            x = layer(torch.cat([x, sums / 8], 2)).relu()
        return x
