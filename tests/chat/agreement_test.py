"""The text equals transformers', and a conversation fails only where it does there."""

import re
from pathlib import Path

import pytest

from compiler.chat import builtins
from compiler.chat.prepare import prepare
from tests.chat.comparisons import (
    INVALID_ARGUMENT,
    OK,
    Conversation,
    assert_agrees,
    conversations,
    render,
)

# `t` is a message's content.
ON_TEXT = [
    "[t | trim, t.strip(), t.lstrip(), t.rstrip(), t.strip('é \u3000東'), t | trim(chars='\\n')]",
    "[t | length, t[0] | d, t[-2] | d, t[1:-1], t[::-2], t[-99:5], t[7:2:-1], t | reverse]",
    "[t.split(), t.split(none, 2), t.split(' '), t.split('<', maxsplit=1), t | list]",
    "[t.replace('', '·', 4), t.replace('', '-'), t | replace(' ', 1, 2), t.replace('  ', '')]",
    "[t.find(' '), t.rfind('e'), t.startswith(('<', ' ')), t.endswith('\\n'), t < 'я', '' in t]",
    "[t | tojson(ensure_ascii=true), t | first | d, t | last | d, '+'.join(t), t * 2]",
]
VALUES = ["missing", "none", "true", "false", "0", "-7", "2", "''", "'role'"]
VALUES += ["[]", "[2, 'role']", "(2,)", "messages[0]"]
# Each is tried with every one of VALUES as `x`.
ON_ANY_VALUE = [
    *(f"x is {test}" for test in ("boolean", "defined", "undefined", "none", "true", "false")),
    *(f"x is {test}" for test in ("integer", "float", "number", "string", "mapping")),
    *(f"x is {test}" for test in ("iterable", "sequence", "eq 2", "equalto 0", "ne 1", "in [2]")),
    *(f"x is {test} 2" for test in ("lt", "le", "gt", "ge", "lessthan", "greaterthan")),
    *("x | count", "x | list", "x | first", "x | last", "x | reverse | list", "x | items | list"),
    *("x | default(1)", "x | d(1, true)", "x | join('/')", "x | select | list", "not x", "-x"),
    *("x | reject('string') | list", "x | map('string') | list", "x[0]", "x['role']", "x.role"),
    *("x[1:]", "messages[x]", "'abc'[x:]", "x in 'a role'", "'role' not in x", "x or 1", "x and 1"),
    *("x + x", "x + 'a'", "x // 3", "-7 // x", "x - true", "x == messages[0]", "0 <= x < 2"),
]
EXPRESSIONS = [
    "[-7 % 3, 7 % -3, 6 * -2, 3 is odd, -4 is even, '-12' | int, true | int, 1 ~ none ~ true ~ y]",
    "['aB-c d\\'e(f' | title, 'aB-c d\\'e(f'.title(), 'aB c' | capitalize, 'aB c'.capitalize()]",
    "['@aZ[`{' | upper, '@aZ[`{' | lower, 'aZ'.upper(), 'aZ'.lower()]",
    "[range(3) | list, range(5, -1, -2) | list, range(2, 1) | length, (1, 2) == [1, 2]]",
    "[{'b': 1, 'A': 2, 'C': 3, 'b': 4} | dictsort, {9: 0, -1: 1} | dictsort, {1: 2}[true]]",
    "[messages[0].keys() | list, messages[0].values() | list, messages[0].items() | list]",
    "[messages[0].get('name'), dict(a=1).get('a', 2), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}]",
    "[messages | rejectattr('role', '==', 'user') | list, messages | join(attribute='role')]",
    "[[{'a': {'b': 1}}] | map(attribute='a.b') | list, 1 if [] | select else 0]",
    "{'b': [1, {}, []], 'a': none} | tojson(indent=2, sort_keys=true)",
    "[{'b': [1, 2]} | tojson(separators=(',', ':')), [1] | tojson(indent='\\t')]",
    "[strftime_now('%Y, 100%% %b'), tools, documents, lipsum is defined]",
]
STATEMENTS = [
    "{% set x = 1 %}{% for i in 'ab' %}{{ x }}{% set x = i %}{{ x }}{% endfor %}{{ x }}",
    "{% for i in 'ab' %}{% if loop.first %}{% set x = i %}{% endif %}[{{ x }}]{% endfor %}",
    "{% for i in 'a' %}[{{ bos_token }}]{% endfor %}{% set bos_token = 1 %}{{ bos_token }}",
    "{% for i in 'ab' %}{% continue %}{% else %}none{% endfor %}",
    "{% for i in 'ab' %}{% for j in [] %}{% else %}{{ loop.index }}{% break %}{% endfor %}!"
    "{% endfor %}",
    "{% for i in 'abcd' if i != 'b' %}{{ loop.revindex }}{{ loop.revindex0 }}{{ loop.length }}"
    "{% else %}none{% endfor %}",
    "{% set n = namespace(on=true) %}{% for i in 'abc' if n.on %}{{ i }}{% set n.on = i < 'b' %}"
    "{% endfor %}",
    "{% for k, (a, b) in {'k': 'xy'}.items() %}{{ k ~ b ~ a }}{% endfor %}{% set p, q = 1, 2 %}",
    "{% macro f(n, s=n ~ x) %}{{ s }}{{ f(n - 1) if n }}{% endmacro %}{% set x = '.' %}"
    "{% for x in 'a' %}{{ f(2) }}{{ f(s='s', n=0) }}{% endfor %}",
    "{% set x | trim | upper %} a{% set y = 1 %} {% endset %}{% filter trim %} {{ x }}{{ y }} "
    "{% endfilter %}",
    "{% generation %}{% set x = 1 %}{{ x }}{% endgeneration %}[{{ x }}]",
    "  {% if true %}\r\n a\n  {%+ endif %}\n{% raw %}{{ b }}{% endraw %}\n",
]
FAILURES = [
    "{% set a, b = 'xyz' %}",
    "{% set x = {} %}{% set x.y = 1 %}",
    "{{ messages[5].role }}",
    "{{ missing() }}",
    "{{ 'a'.split('') }}",
    "{{ messages[::0] }}",
    "{{ range(100001) }}",
    "{{ messages | select | length }}",
    "{{ missing | tojson }}",
]
SHORT = [Conversation([("user", "Hi"), ("assistant", "Yes?")])]


@pytest.mark.parametrize("name", ["alternating", "headers", "reasoning"])
def test_whole_templates(name: str) -> None:
    source = (Path(__file__).parent / "templates" / f"{name}.jinja").read_text()
    codes = {code for code, _ in assert_agrees(source, conversations(120))}
    assert codes == ({OK, INVALID_ARGUMENT} if name == "alternating" else {OK})


@pytest.mark.parametrize("expression", ON_TEXT)
def test_strings_behave_as_in_python(expression: str) -> None:
    body = "{% set t = message.content %}{{ " + expression + " | tojson }}"
    source = "{% for message in messages %}" + body + "{% endfor %}"
    assert {code for code, _ in assert_agrees(source, conversations(40))} == {OK}


def test_whitespace_is_that_of_python() -> None:
    spaces = [chr(code) for code in range(0x110000) if chr(code).isspace()]
    near = {chr(ord(space) + step) for space in spaces for step in (-1, 0, 1)}
    source = "{% for message in messages %}[{{ message.content | trim }}]{% endfor %}"
    assert_agrees(source, [Conversation([("user", character) for character in sorted(near)])])


@pytest.mark.parametrize("expression", ON_ANY_VALUE)
def test_every_type_of_operand(expression: str) -> None:
    source = (
        f"{{% set x = [{', '.join(VALUES)}][messages[0].content | int] %}}"
        f"{{% set y = {expression} %}}{{{{ y | tojson if y is defined else 'undefined' }}}}"
    )
    cases = [Conversation([("user", str(index))]) for index in range(len(VALUES))]
    assert OK in {code for code, _ in assert_agrees(source, cases)}


@pytest.mark.parametrize("source", [f"{{{{ {e} | tojson }}}}" for e in EXPRESSIONS] + STATEMENTS)
def test_constructs(source: str) -> None:
    assert assert_agrees(source, SHORT)[0][0] == OK


@pytest.mark.parametrize("source", FAILURES)
def test_mistakes_of_a_template(source: str) -> None:
    [(code, message)] = assert_agrees("\n" + source, SHORT)
    assert code == INVALID_ARGUMENT
    assert message.startswith("line 2 of the chat template: ")


def test_the_runtime_has_every_name_that_the_build_accepts() -> None:
    calls = [f"x | {name}" for name in builtins.FILTERS]
    calls += [f"x is {name}" for name in builtins.TESTS]
    calls += [f"({{}} if {name in dir(dict)} else x).{name}()" for name in builtins.METHODS]
    sources = [f"{{% set x = '' %}}{{% set y = {call} %}}" for call in calls]
    outcomes = render([(prepare(source, {}), SHORT[0]) for source in sources])
    assert not [text for _, text in outcomes if re.search("support the (filter|test|method)", text)]
