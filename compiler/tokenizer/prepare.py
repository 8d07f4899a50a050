"""Turns tokenizer.json into the bytes that Tokenizer::FromPrepared reads in place."""

from compiler.tokenizer import components, tables
from compiler.tokenizer.decoder import decoder_part
from compiler.tokenizer.encoder import encoder_part
from compiler.tokenizer.layout import layout_part


def prepare(data: bytes) -> bytes:
    """Raises `Refusal` for a file that Ingot cannot reproduce exactly."""
    tokenizer, settings = components.read(data)
    parts = [
        encoder_part(tokenizer, settings),
        layout_part(settings),
        decoder_part(tokenizer, settings),
    ]
    out = bytearray()
    tables.serialize(parts, out)
    return bytes(out)
