"""What cannot be reproduced is refused by the build, or else fails when it is reached."""

import pytest

from compiler.chat.prepare import prepare
from compiler.tokenizer.refusal import Refusal
from tests.chat.comparisons import CORRUPT, INVALID_ARGUMENT, OK, UNSUPPORTED, Conversation, render

USER, TOOL = Conversation([("user", "é")]), Conversation([("tool", "é")])
SYNTAX = {
    "{{ 'a' | wordwrap }}": "the filter `wordwrap`",
    "{{ 'a' | safe + '<' }}": "the filter `safe`",
    "{{ 'a' is lower }}": "the test `lower`",
    "{{ '{}'.format(1) }}": "the method `format`",
    "{{ 1 / 2 }}": "the operator /",
    "{{ 0.5 }}": "the constant 0.5",
    "{{ '\\ud800' }}": "the constant '\\ud800'",
    "{{ range(*[1]) }}": "arguments with * or **",
    "{% include 'other' %}": "a statement of the kind Include",
    "{% for x in [] recursive %}{% endfor %}": "a recursive loop",
}
VALUES = {
    "{{ messages }}": "printing a list",
    "{{ messages[0].content | upper }}": "not ASCII",
    "{{ messages[0].items is defined }}": "the attribute `items` of dict",
    "{% for x in 'a' %}{{ loop.depth0 }}{% endfor %}": "the attribute `depth0`",
    "{{ '%s' % 1 }}": "formatting with %",
    "{{ 9223372036854775807 + 1 }}": "beyond 64 bits",
    "{{ '1.5' | int }}": "`int` of anything but",
    "{{ 'ab'.startswith('b', 1) }}": "so many arguments for `startswith`",
    "{{ {} | dictsort(reverse=true) }}": "the argument `reverse` of `dictsort`",
    "{{ strftime_now('%f') }}": "this format",
    "{{ lipsum() }}": "the function `lipsum`",
    "{% set x = 'ab' | select %}{{ x | first }}{{ x | first }}": "a second pass",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "so deeply",
    "{% macro f() %}{{ varargs }}{% endmacro %}{{ f() }}": "`varargs`",
    "{% set n = namespace(on=1) %}{% for x in 'ab' if n.on %}{% set n.on = loop.last %}"
    "{% endfor %}": "filters by a namespace",
}


@pytest.mark.parametrize("source", SYNTAX)
@pytest.mark.parametrize(
    "around",
    [
        "\n@",
        "{% for m in messages %}\n@{% endfor %}",
        "{% if add_generation_prompt %}\n@{% endif %}",
    ],
)
def test_the_build_refuses_what_is_sure_to_be_reached(source: str, around: str) -> None:
    with pytest.raises(Refusal) as refusal:
        prepare(around.replace("@", source), {})
    assert str(refusal.value) == (
        f"line 2 of the chat template: Ingot does not support {SYNTAX[source]}"
    )


@pytest.mark.parametrize(("source", "words"), (SYNTAX | VALUES).items())
def test_a_branch_fails_only_when_it_is_taken(source: str, words: str) -> None:
    prepared = prepare("{% if messages[0].role == 'tool' %}\n" + source + "{% endif %}fine", {})
    plain, (code, message) = render([(prepared, USER), (prepared, TOOL)])
    assert plain == (OK, "fine")
    assert code == UNSUPPORTED
    assert message.startswith("line 2 of the chat template: Ingot does not support ")
    assert words in message


@pytest.mark.parametrize(
    "source",
    [
        "{{ tools and 1 / 2 or '' }}{{ 1 / 2 if tools }}",
        "{% for m in messages %}{% if m.role %}{% continue %}{% endif %}{{ 1 / 2 }}{% endfor %}",
        "{% for m in messages if m.tool_calls %}{{ 1 / 2 }}{% endfor %}",
        "{% for call in messages[0].tool_calls %}{{ 1 / 2 }}{% endfor %}",
        "{% macro f() %}{{ 1 / 2 }}{% endmacro %}",
    ],
)
def test_other_ways_of_not_reaching_it(source: str) -> None:
    assert render([(prepare(source, {"unused": 0.5}), USER)]) == [(OK, "")]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\n{% if %}", "line 2 of the chat template: Expected an expression"),
        ("\n{{ 1 | nonsense }}", "line 2 of the chat template: No filter named 'nonsense'"),
        ("\n{{ scale }}", "line 2 .* 0.5 as the value of `scale`"),
        ("{% break %}", "not valid: 'break' outside loop"),
    ],
)
def test_bad_templates(source: str, words: str) -> None:
    with pytest.raises(Refusal, match=words):
        prepare(source, {"scale": 0.5})


def test_bad_conversations() -> None:
    cases = [Conversation([]), Conversation([("user", "a"), ("user", "\udce6\udc9d")])]
    assert render([(prepare("text", {}), case) for case in cases]) == [
        (INVALID_ARGUMENT, "a conversation needs at least one message"),
        (INVALID_ARGUMENT, "messages[1] is not valid UTF-8"),
    ]


def test_bytes_of_the_wrong_size() -> None:
    prepared = prepare("text", {})
    wrong = [prepared[:size] for size in (*range(100), len(prepared) - 1)] + [prepared + b"\0"]
    assert {code for code, _ in render([(data, USER) for data in wrong])} == {CORRUPT}
