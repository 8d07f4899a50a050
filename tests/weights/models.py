"""Models that take `f32[2, 4]`, and come by their weights in different ways."""

import torch
from torch import nn


def layers(count=4):
    return nn.Sequential(*(nn.Linear(4, 4) for _ in range(count))).eval()


class Wrapper(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
        self.net.flipped = nn.Module()
        self.net.flipped.forward = lambda x: x @ self.net.flipped.weight
        self.net.flipped.weight = nn.Parameter(self.net[0].weight.detach().T)
        self.eval()

    def forward(self, x):
        return self.net(x)


class Scaled(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
        self.scale, self.turns = 1.0, None

    def forward(self, x):
        for _ in range(self.turns or 1):
            x = super().forward(x) * self.scale
        return x


class ExtraState(Scaled):
    def get_extra_state(self):
        return {"scale": self.scale, "turns": self.turns}

    def set_extra_state(self, state):
        vars(self).update(state)


class Transposes(Scaled):
    def _load_from_state_dict(self, state, prefix, *rest):
        state[prefix + "weight"] = state[prefix + "weight"].T
        super()._load_from_state_dict(state, prefix, *rest)


class OldVersions(Scaled):
    _version = 2

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        if metadata.get("version", 1) < 2:
            state[prefix + "bias"] = -state[prefix + "bias"]
        super()._load_from_state_dict(state, prefix, metadata, *rest)


class OwnMethod(Scaled):
    def load_state_dict(self, state):
        super().load_state_dict({name: value * 2 for name, value in state.items()})


def nested_extra_state():
    return nn.Sequential(nn.Tanh(), ExtraState())


def pre_hook():
    def clamp(module, state, prefix, *_):
        state[prefix + "weight"] = state[prefix + "weight"].clamp(min=0)

    model = layers(2)
    model[1].register_load_state_dict_pre_hook(clamp)
    return model


def post_hook():
    model = Scaled()
    model.register_load_state_dict_post_hook(lambda m, _: vars(m).update(scale=m.bias.sum().item()))
    return model


def post_hook_sets_a_flag():
    model = Scaled()
    model.register_load_state_dict_post_hook(lambda m, _: vars(m).update(turns=(m.turns or 1) + 1))
    return model


def weight_norm():
    return nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 1, 8), 2, None, False)
        self.norm, self.head = nn.BatchNorm1d(4), nn.Linear(4, 4)
        self.cell = nn.LSTM(4, 4)
        self.tied = nn.Linear(4, 4)
        self.tied.weight = self.head.weight
        self.register_buffer("rates", 1 / 100 ** (torch.arange(4) / 4), persistent=False)
        self.waves = torch.zeros(2, 4)
        self.waves[:, ::2] = torch.outer(torch.tensor([1.0, 2.0]), self.rates[:2]).sin()
        self.noise = torch.randn(4)
        self.eval()

    def forward(self, x):
        x = self.cell(self.encoder(x * self.rates + self.waves))[0]
        return self.tied(self.head(self.norm(x)))

    def noisy(self, x):
        return x + self.noise


def on_meta():
    with torch.device("meta"):
        return Tables()


def moved_to_meta():
    return layers().to("meta")


def extra_state_on_meta():
    with torch.device("meta"):
        return ExtraState()
