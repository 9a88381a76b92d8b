"""Spans, and the places that syntax errors blame."""

import pytest

import ccm
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_formula


@pytest.mark.parametrize("text", ["(a) + 1", "1 + (a)", "((1)) * ('x')", "(a + b) * (c)", "-(a)"])
def test_a_span_keeps_the_parentheses_at_its_ends(text):
    assert parse_formula(Source(text)).span.text == text


def test_a_span_is_quoted_without_comments():
    text = "a == '#' # it's a sign\n\n  # alone\n  or b == \"'#\"  # last\n or c"
    assert parse_formula(Source(text)).span.text == "a == '#' or b == \"'#\" or c"


@pytest.mark.parametrize("operator", ["and", "or", "->", "+", "=="])
@pytest.mark.parametrize("following", ["var y: bool", "constraint: x", "maximize x"])
def test_a_dangling_operator_is_blamed_on_its_own_line(operator, following):
    with pytest.raises(ccm.ModelError, match="nothing follows") as raised:
        ccm.parse(f"var x: bool\nconstraint: x {operator}  # more\n\n{following}")
    assert (raised.value.line, raised.value.column) == (2, 15)


def test_a_statement_word_is_still_a_name_on_the_next_line():
    model = ccm.parse("var x: bool var score: bool constraint: x and\nscore")
    assert model.solve().values == {"x": True, "score": True}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b", "unexpected `b`; expected an operator"),
        ("a AND b", "did you mean `and`"),
        ("a implies b", "write `->`"),
    ],
)
def test_a_stray_word_after_a_formula(text, message):
    with pytest.raises(ccm.ModelError, match=message):
        parse_formula(Source(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a -> b", "starts with a keyword"),
        ("// tags", "a comment starts with `#`"),
        ('{"emit": []}', "JSON data"),
        ("set Tag = {O, B-PER}", 'write "B-PER"'),
        ("var t: {O, B} constraint: t == B-ARG-TMP", 'write "B-ARG-TMP"'),
        ("set S = 0..n-1", "declare it first"),
    ],
)
def test_a_newcomers_slip_is_named(text, message):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.parse(text)
