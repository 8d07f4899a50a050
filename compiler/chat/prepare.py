"""Turns a chat template into the bytes that ChatTemplate::FromPrepared reads."""

from jinja2 import Environment, TemplateSyntaxError, Undefined, nodes
from jinja2.runtime import LoopContext
from jinja2.utils import Namespace
from transformers.utils.chat_template_utils import _compile_jinja_template

from compiler.chat.statements import translate
from compiler.chat.tree import Kind, Node, constant, named
from compiler.tokenizer.refusal import Refusal

_INPUTS = ("messages", "add_generation_prompt")
_SAMPLES: list[object] = [None, False, 0, "", [], (), {}, LoopContext([], Undefined)]


def prepare(source: str, variables: dict[str, object]) -> bytes:
    """`variables` are fixed values, such as `bos_token`.

    Raises `Refusal` for what Ingot cannot reproduce exactly, if ordinary conversations are
    sure to reach it. Anywhere else it is an error of the rendering that does reach it.
    """
    environment = _environment(source)
    template = environment.parse(source)
    given = {name: Node(Kind.FUNCTION, name) for name in environment.globals}
    fixed = variables | {"tools": None, "documents": None}
    for use in template.find_all(nodes.Name):
        if use.name in fixed:
            if (value := constant(fixed[use.name])) is None:
                raise Refusal(
                    f"line {use.lineno} of the chat template: Ingot does not support "
                    f"{fixed[use.name]!a} as the value of `{use.name}`"
                )
            given[use.name] = value
    given |= {name: Node(Kind.INPUT, name) for name in _INPUTS}
    return translate(template, given).serialize() + _attributes().serialize()


def _environment(source: str) -> Environment:
    """transformers' own, so that the options and the tags are those that it renders with."""
    try:
        environment: Environment = _compile_jinja_template(source).environment
    except TemplateSyntaxError as error:
        raise Refusal(f"line {error.lineno} of the chat template: {error.message}") from None
    except SyntaxError as error:  # In the Python that Jinja makes, as for a stray `break`.
        raise Refusal(f"the chat template is not valid: {error.msg}") from None
    return environment


def _attributes() -> Node:
    names = {type(sample).__name__: dir(sample) for sample in _SAMPLES}
    names["Namespace"] = dir(Namespace)
    lists = [named(kind, Node(Kind.STRING, f" {' '.join(own)} ")) for kind, own in names.items()]
    return Node(Kind.LIST, "", lists)
