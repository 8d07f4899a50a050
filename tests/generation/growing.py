"""Models whose attributes change their shapes from call to call."""

import torch
import transformers as hf
from torch import nn
from torch.nn import functional as F


class Attends(nn.Module):
    """Starts from None, and counts its position in Python."""

    def __init__(self):
        super().__init__()
        self.project, self.places = nn.Linear(8, 24), nn.Embedding(200, 8)
        self.forget()

    def forget(self):
        self.past, self.position = None, 0

    def forward(self, x):
        length = x.shape[1]
        x = x + self.places(torch.arange(self.position, self.position + length))
        q, k, v = self.project(x).unflatten(2, (6, 4)).transpose(1, 2).chunk(3, 1)
        if self.past is not None:
            k, v = (torch.cat(pair, 2) for pair in zip(self.past, (k, v), strict=True))
        self.past = k, v
        self.position += length
        return F.scaled_dot_product_attention(q, k, v)


class Windowed(nn.Module):
    """Starts from an empty buffer, and never gets full."""

    def __init__(self):
        super().__init__()
        self.register_buffer("seen", torch.zeros(0, 8))
        self.register_buffer("total", torch.zeros(8))
        self.earlier = None

    def forward(self, x):
        self.seen = torch.cat([self.seen, x[0]])[-6:]
        offset = 0 if self.earlier is None else self.earlier
        self.earlier, self.total = self.total, self.total + self.seen.sum(0)
        return self.seen * self.total + offset


class Prompted(nn.Module):
    """Its step needs a prompt first, writes in place, and has the prompt's batch."""

    def __init__(self):
        super().__init__()
        self.memory, self.calls = None, torch.zeros(())

    def prompt(self, x):
        self.memory = {"rows": x * 2, "sum": x.sum(1)}

    def forward(self, x):
        self.calls.add_(1)
        self.memory["sum"] += x.sum(1) * self.calls
        self.memory["rows"] = torch.cat([self.memory["rows"], x], 1)
        return self.memory["rows"].cumsum(1) + self.memory["sum"][:, None]


class Decodes(nn.Module):
    def __init__(self, kind, make_cache, **sizes):
        super().__init__()
        sizes |= {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 48, "head_dim": 8}
        sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
        config = hf.AutoConfig.for_model(kind, initializer_range=0.3, **sizes)
        self.net = hf.AutoModelForCausalLM.from_config(config).eval()
        self.make_cache = make_cache
        self.forget()

    def forget(self):
        self.cache = self.make_cache(config=self.net.config)

    def forward(self, ids):
        return self.net(ids, past_key_values=self.cache).logits


def dynamic_cache():
    return Decodes("llama", hf.DynamicCache)


def sliding_cache():
    return Decodes("mistral", hf.DynamicCache, sliding_window=7)


def lazy_static_cache():
    return Decodes("llama", lambda config: hf.StaticCache(config, max_cache_len=40))


class Changes(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.register_buffer("saved", torch.ones(1, 1, 8))
        self.change, self.kept, self.items = change, None, []

    def forward(self, x):
        return self.change(self, x)


def lists(self, x):
    self.items.append(x)
    return torch.cat(self.items, 1)


def writes_to_an_alias(self, x):
    if self.kept is None:
        whole = x * 2
        self.kept = whole, whole[:, :1]
    self.kept[0].add_(1)
    return self.kept[1] * 1


def keeps_a_view_of_a_buffer(self, x):
    if self.kept is None:
        self.kept = self.saved[0]
    self.saved.add_(1)
    return self.kept * 1


def keeps_a_weight(self, x):
    self.kept = self.saved if self.kept is None else self.kept
    return x + self.kept


def marks_a_tensor(self, x):
    self.kept = x + getattr(self.kept, "_age", 0)
    self.kept._age = 1
    return self.kept


def grows_the_state_dict(self, x):
    self.saved = torch.cat([self.saved, x], 1)
    return self.saved * 1


def keeps_a_set(self, x):
    self.kept = {x}
    return x
