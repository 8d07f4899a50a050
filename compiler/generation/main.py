"""Writes the header and the source of an ingot_generator target."""

from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from compiler.chat.prepare import prepare as prepare_template
from compiler.tokenizer.cpp_class import class_parser, string_literals, write_class
from compiler.tokenizer.prepare import prepare as prepare_tokenizer
from compiler.tokenizer.refusal import Refusal

_LOAD = "static ::ingot::Result<::ingot::Generator> Load(const ::ingot::Options& options = {});"
_DEFINITION = """\
::ingot::Result<::ingot::Generator> {name}::Load(const ::ingot::Options& options) {{
  alignas(8) static const char kTokenizer[] =
{tokenizer};
{template}
  auto tokenizer = ::ingot::Tokenizer::FromPrepared(kTokenizer);
  if (!tokenizer.ok()) return tokenizer.status();
  auto program = {name}Program::Load(options);
  if (!program.ok()) return program.status();
  return ::ingot::Generator::Create(std::move(program->instance()), *tokenizer, chat_template);
}}"""
_TEMPLATE = """\
  static const char kTemplate[] =
{strings};
  const auto chat_template =
      ::ingot::ChatTemplate::FromPrepared(kTemplate, sizeof(kTemplate) - 1);"""
_NO_TEMPLATE = """\
  const ::ingot::Status chat_template(
      ::ingot::StatusCode::kUnsupported,
      "the model has no chat template; call Generate, or give the rule a chat_template");"""


def _load_tokenizer(folder: Path) -> Any:
    """By transformers, which may change what tokenizer.json says."""
    if not (folder / "tokenizer.json").is_file():
        raise Refusal("it has no tokenizer.json; write one with the tokenizer's save_pretrained")
    try:
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise Refusal(f"transformers cannot load its tokenizer ({error})") from None


def _template_source(tokenizer: Any, file: Path | None) -> str:
    if file is None and not tokenizer.chat_template:
        return _NO_TEMPLATE
    try:
        text = file.read_text(encoding="utf-8-sig") if file else tokenizer.get_chat_template()
        tokens: dict[str, object] = {
            name: str(token) for name, token in tokenizer.special_tokens_map.items()
        }
        prepared = prepare_template(text, tokens)
    except (Refusal, ValueError) as error:
        raise Refusal(f"{error}; give `chat_template` a simpler template, in UTF-8") from None
    return _TEMPLATE.format(strings=string_literals(prepared))


def main() -> None:
    parser = class_parser(__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--chat-template", type=Path)
    parser.add_argument("--label", required=True)
    arguments = parser.parse_args()
    try:
        tokenizer = _load_tokenizer(arguments.folder)
        tables = prepare_tokenizer(tokenizer.backend_tokenizer.to_str().encode())
        template = _template_source(tokenizer, arguments.chat_template)
    except Refusal as refusal:
        raise SystemExit(f"{arguments.label}: {refusal}.") from None
    definition = _DEFINITION.format(
        name=arguments.class_name, tokenizer=string_literals(tables), template=template
    )
    program = arguments.include_path.removesuffix(".h") + ".program.h"
    includes = ["runtime/generation/ingot_generator.h", program]
    write_class(arguments, "ingot_generator", includes, _LOAD, definition)


if __name__ == "__main__":
    main()
