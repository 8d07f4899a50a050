"""With a mask, the inference fast paths of `torch.nn` compute otherwise than its Python."""

from torch import nn

from tests.capture.expected import expect

DIMS = {"T": (1, 64)}
PADDED = "forward(x: f32[3, T, 8], padding: bool[3, T])"


def layer():
    return nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)


class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend = nn.MultiheadAttention(8, 2, batch_first=True)
        self.layer, self.stack = layer(), nn.TransformerEncoder(layer(), 2)


@expect(PADDED, dims=DIMS)
class RowsThatAreAllPadding(Holder):
    def forward(self, x, padding):
        attended = [self.attend(x, x, x, padding, need_weights=n)[0] for n in (False, True)]
        return attended, self.layer(x, src_key_padding_mask=padding), x


@expect(PADDED, dims=DIMS)
class StackWithBothMasks(Holder):
    def forward(self, x, padding):
        causal = nn.Transformer.generate_square_subsequent_mask(x.shape[1]).bool()
        return self.stack(x, causal, padding), x


@expect("forward(x: f32[3, T, 8], bias: f32[T, T])", dims=DIMS)
class BiasThatHidesWhereItIsNotZero(Holder):
    def forward(self, x, bias):
        return self.layer(x, bias.triu(1))
