import json
import re
from pathlib import Path

import pytest
from language.syntax.test_formatter import TIDY
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String

from ccm.errors import ModelError
from ccm.language.source import Source
from ccm.language.syntax.diagnosis import RESERVED, STATEMENTS
from ccm.language.syntax.highlight import CLAUSES, CCMLexer
from ccm.language.syntax.parser import lark_parser, parse_model

ROOT = Path(__file__).parents[3]
EXTENSION = ROOT / "editors" / "vscode"
KEYWORDS_AS_NAMES = """
set set input score[set]: int input penalty: real var from: {on, learn, order, größe, 𝒳}
def with(as) = as score learn on
    from learn score sample on from learn from penalty
constraint gold: score[0] > 1 penalty penalty
"""


def lexed(text):
    return [token for token in CCMLexer().get_tokens_unprocessed(text) if token[2].strip()]


def fits(kind, token):
    if token.type == "NAME":
        return kind in Name or kind is Keyword.Type
    if token.type in ("NUMBER", "STRING"):
        return kind in {"NUMBER": Number, "STRING": String}[token.type]
    if token.isalpha() or token in "∀∃":
        return kind in Keyword or kind is Operator.Word
    return kind in (Operator, Punctuation)


def test_the_lexer_reads_each_token_as_the_parser_does():
    lines = (ROOT / "tests/cases/examples.jsonl").read_text("utf-8").splitlines()
    for text in (TIDY, KEYWORDS_AS_NAMES, *(json.loads(line)["model"] for line in lines)):
        parsed = lark_parser().parse_interactive(text, start="model").exhaust_lexer()
        ours = [token for token in lexed(text) if token[1] not in Comment]
        assert [(start, word) for start, _, word in ours] == [(t.start_pos, t) for t in parsed]
        assert [t for (_, kind, _), t in zip(ours, parsed) if not fits(kind, t)] == []


def test_kinds():
    assert [kind for _, kind, _ in lexed('input n: int def f = g(1..2.5, "#") # x')] == [
        *(Keyword.Declaration, Name, Punctuation, Keyword.Type),
        *(Keyword.Declaration, Name.Function, Operator, Name.Function, Punctuation),
        *(Number.Integer, Operator, Number.Float, Punctuation, String.Double, Punctuation),
        Comment.Single,
    ]


@pytest.mark.parametrize("text", ['var x: "open\nset T', "def", "def (", "a & b; \0 ) ]", "x <"])
def test_broken_text_loses_nothing(text):
    with pytest.raises(ModelError):
        parse_model(Source(text))
    assert "".join(word for *_, word in CCMLexer().get_tokens_unprocessed(text)) == text


def test_pygments_finds_the_lexer():
    assert isinstance(get_lexer_by_name("ccm"), CCMLexer)
    assert isinstance(get_lexer_for_filename("ner.ccm"), CCMLexer)


def test_both_highlighters_know_every_keyword_of_the_grammar():
    keywords = {t.pattern.value for t in lark_parser().terminals if t.pattern.value.isalpha()}
    assert keywords == {*STATEMENTS, *CLAUSES, *RESERVED}
    textmate = (EXTENSION / "ccm.tmLanguage.json").read_text("utf-8")
    assert keywords <= set(re.findall(r"(?<=[:|])[a-z]+(?=[|)])", textmate))


def test_the_manifest_names_its_files():
    contributes = json.loads((EXTENSION / "package.json").read_text("utf-8"))["contributes"]
    (language,), (grammar,) = contributes["languages"], contributes["grammars"]
    textmate = json.loads((EXTENSION / grammar["path"]).read_text("utf-8"))
    settings = json.loads((EXTENSION / language["configuration"]).read_text("utf-8"))
    assert (grammar["language"], grammar["scopeName"]) == (language["id"], textmate["scopeName"])
    assert settings["comments"]["lineComment"] == "#"
