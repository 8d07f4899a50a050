"""Writes the header and the source of an ingot_tokenizer target."""

from pathlib import Path

from compiler.tokenizer.cpp_class import class_parser, string_literals, write_class
from compiler.tokenizer.prepare import prepare
from compiler.tokenizer.refusal import Refusal

_LOAD = "static ::ingot::Result<::ingot::Tokenizer> Load();"
_DEFINITION = """\
::ingot::Result<::ingot::Tokenizer> {name}::Load() {{
  alignas(8) static const char kPrepared[] =
{strings};
  return ::ingot::Tokenizer::FromPrepared(kPrepared);
}}"""


def main() -> None:
    parser = class_parser(__doc__)
    parser.add_argument("--tokenizer", type=Path, required=True)
    arguments = parser.parse_args()
    try:
        prepared = prepare(arguments.tokenizer.read_bytes())
    except Refusal as refusal:
        raise SystemExit(f"{arguments.tokenizer}: {refusal}.") from None
    definition = _DEFINITION.format(name=arguments.class_name, strings=string_literals(prepared))
    includes = ["runtime/tokenizer/ingot_tokenizer.h"]
    write_class(arguments, "ingot_tokenizer", includes, _LOAD, definition)


if __name__ == "__main__":
    main()
