"""Under autocast every result has eager's type, and its value within a half type's rounding."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.capture.expected import expect

bfloat16 = torch.autocast("cpu", dtype=torch.bfloat16)


def halved(**fields):
    fields = {"dims": {"T": (1, 64)}, "at": (1, 2, 7), "tolerance": 4e-2} | fields
    return expect("forward(x: f32[2, T, 8])", **fields)


@halved()
class NestedRegions(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.norm, self.conv = nn.Linear(8, 24), nn.LayerNorm(8), nn.Conv1d(8, 2, 1)

    def forward(self, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            q, k, v = self.qkv(x).chunk(3, -1)
            with torch.autocast("cpu", enabled=False):
                exact = torch.einsum("bti,bsi->bts", x, x)
                with torch.autocast("cpu", dtype=torch.float16):
                    other = x @ x.mT
            y = F.scaled_dot_product_attention(q, k, v, exact)
            joined = torch.cat([x, y], -1), torch.stack([y, y]), torch.hstack([y, x])
            return exact, other, self.norm(y), F.mse_loss(y, x), self.conv(x.mT), joined


@halved(loops=7, variants=1)
class Recurrent(nn.Module):
    """Without oneDNN, since its support for half types differs between machines."""

    def __init__(self):
        super().__init__()
        self.gru, self.rnn = nn.GRU(8, 4, batch_first=True), nn.RNN(8, 4, 2, batch_first=True)
        self.lstm = nn.LSTM(8, 4, batch_first=True)
        self.projected = nn.LSTM(8, 4, batch_first=True, proj_size=2)

    @bfloat16
    def forward(self, x):
        with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
            results = [layer(x) for layer in (self.gru, self.rnn, self.lstm, self.projected)]
            return results, self.gru(x.bfloat16()), self.lstm(x.bfloat16())


if torch.ops.mkldnn._is_mkldnn_bf16_supported():

    @halved(loops=2, variants=1)
    class OneDnnLstm(nn.LSTM):
        def __init__(self):
            super().__init__(8, 4, batch_first=True, bidirectional=True)

        @bfloat16
        def forward(self, x):
            return super().forward(x)


@halved()
class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.rnn = nn.LSTM(8, 4), nn.RNN(4, 4)

    @bfloat16
    def forward(self, x):
        packed = pack_padded_sequence(x.bfloat16(), torch.tensor([x.shape[1], 1]), batch_first=True)
        packed, states = self.lstm(packed)
        return pad_packed_sequence(packed)[0], states, pad_packed_sequence(self.rnn(packed)[0])[0]


@halved(refusal="depends on whether the lengths differ")
class PackedInFloat32(nn.LSTM):
    def __init__(self):
        super().__init__(8, 4)

    @bfloat16
    def forward(self, x):
        packed = pack_padded_sequence(x, torch.tensor([x.shape[1], 1]), batch_first=True)
        return super().forward(packed)[1]  # here


@halved(loops=1)
class CellsInALoop(nn.Module):
    """Eager caches each weight's cast, which here is made inside the loop and needed after it."""

    def __init__(self):
        super().__init__()
        self.lstm, self.gru, self.rnn = nn.LSTMCell(8, 4), nn.GRUCell(4, 4), nn.RNNCell(4, 4)

    @bfloat16
    def forward(self, x):
        state, h = (x.new_zeros(2, 4), x.new_zeros(2, 4)), x.new_zeros(2, 4)
        for t in range(x.shape[1]):
            state = self.lstm(x[:, t], state)
            h = self.gru(state[0], h)
        return state, self.gru(h, h), self.rnn(h)


@halved()
class Transformers(nn.Module):
    """Eager's fast paths are on under the CPU's autocast, and give the half type."""

    def __init__(self):
        super().__init__()
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.stack = nn.TransformerEncoder(layer, 2)
        self.first = nn.TransformerEncoderLayer(
            8, 2, 16, 0, "gelu", batch_first=True, norm_first=True
        )
        self.slow = nn.TransformerEncoderLayer(8, 2, 16)
        self.decode = nn.TransformerDecoderLayer(8, 2, 16, batch_first=True)

    @bfloat16
    def forward(self, x):
        causal = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        padding = torch.arange(x.shape[1]) >= torch.tensor([[1], [4]])
        attended = self.attend(x, x, x, padding), self.attend(x, -x, x, need_weights=False)[0]
        encoded = self.stack(x), self.stack(x, causal)
        return (
            attended,
            encoded,
            self.first(x, causal < 0, padding),
            self.slow(x),
            self.decode(x, x),
        )


@halved(variants=2)
@bfloat16
def einsum_casts_only_where_it_sums(x):
    return torch.einsum("bti,btj->bij", x, x), torch.einsum("bti,bti->bti", x, x)


@halved()
class Composites(nn.Module):
    def __init__(self):
        super().__init__()
        self.pair, self.weight = nn.Bilinear(8, 8, 2), nn.Parameter(torch.randn(8, 3) / 4)

    @bfloat16
    def forward(self, x):
        with torch.profiler.record_function("cast"):
            w = self.weight * 2
        products = (
            torch.tensordot(x, w, 1),
            torch.inner(x, w.T),
            torch.linalg.multi_dot([x[0], w, w.T]),
        )
        grid = F.affine_grid(x[:, 0, :6].view(2, 2, 3), [2, 1, 2, 2], align_corners=True)
        return products, self.pair(x, x), F.cosine_similarity(x @ w, x @ w + 1, -1), grid


@halved(refusal="leaves autocast changed")
def left_on_by_the_entry(x):
    y = x @ x.mT
    torch.set_autocast_enabled("cpu", True)
    return y
