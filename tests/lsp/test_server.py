"""The language server, driven over standard input and output by pygls's client."""

import asyncio
import re
import sys

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from ccm.cli import editing
from ccm.errors import CCMError
from ccm.language.check.expressions import BUILT_INS
from ccm.language.check.scores import LEARNERS, MESO_OPTIONS, SCORE_OPTIONS
from ccm.language.check.shows import SHOW_OPTIONS
from ccm.lsp import glossary

SERVER = "import typer; from ccm.cli.editing import lsp; typer.run(lsp)"
HEAD = """\
set Tokens
set Tag = {O, PER, "B-LOC"}
set Mood = {calm, O}
input word[Tokens]: str
# One tag for <each> token.
var tag[Tokens]: Tag
"""


def units(text):
    return len(text.encode("utf-16-le")) // 2


def position_of(text, offset):
    *above, line = re.split(r"\r\n|\n", text[:offset])
    return lsp.Position(len(above), units(line))


def text_in(text, span):
    line = re.split(r"\r\n|\n", text)[span.start.line].encode("utf-16-le")
    return line[2 * span.start.character : 2 * span.end.character].decode("utf-16-le")


class Editor:
    """A blocking client. In the texts given to it, `‸` marks the cursor."""

    def __init__(self, runner, folder):
        self.runner, self.folder = runner, folder
        self.client = LanguageClient("test", "1")
        self.texts, self.diagnostics, self.complaints = {}, {}, []
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.diagnostics.update({params.uri: list(params.diagnostics)})
        )
        self.client.feature(lsp.WINDOW_SHOW_MESSAGE)(lambda p: self.complaints.append(p.message))
        runner.run(self.client.start_io(sys.executable, "-c", SERVER))
        self.ask("initialize", lsp.InitializeParams(lsp.ClientCapabilities()))
        self.client.initialized(lsp.InitializedParams())

    def ask(self, method, params):
        answer = getattr(self.client, f"{method}_async")(params)
        return self.runner.run(asyncio.wait_for(answer, 60))

    def uri(self, name="main.ccm"):
        return name if ":" in name else (self.folder / name).as_uri()

    def write(self, marked, name="main.ccm"):
        """Open or change a file, and return the cursor."""
        uri, text = self.uri(name), marked.replace("‸", "")
        if uri in self.texts:
            document = lsp.VersionedTextDocumentIdentifier(2, uri)
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
        else:
            item = lsp.TextDocumentItem(uri, "ccm", 1, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[uri] = text
        return lsp.TextDocumentIdentifier(uri), position_of(text, max(marked.find("‸"), 0))

    def close(self, name):
        del self.texts[self.uri(name)]
        document = lsp.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))

    def faults(self, name="main.ccm"):
        # Answers come in order, so after this one all diagnostics are in.
        document = lsp.TextDocumentIdentifier(self.uri(name))
        self.ask("text_document_hover", lsp.HoverParams(document, lsp.Position(999, 999)))
        return self.diagnostics[self.uri(name)]

    def underlined(self, text):
        self.write(text)
        return [(fault.range.start.line, text_in(text, fault.range)) for fault in self.faults()]

    def hover(self, text):
        answer = self.ask("text_document_hover", lsp.HoverParams(*self.write(text)))
        return answer and answer.contents.value

    def definition(self, text, name="main.ccm"):
        return self.ask("text_document_definition", lsp.DefinitionParams(*self.write(text, name)))

    def items(self, text):
        found = self.ask("text_document_completion", lsp.CompletionParams(*self.write(text)))
        return sorted(found, key=lambda item: item.sort_text)

    def complete(self, text):
        return [item.label for item in self.items(text)]

    def format(self, text):
        options = lsp.FormattingOptions(4, True)
        params = lsp.DocumentFormattingParams(self.write(text)[0], options)
        return self.ask("text_document_formatting", params)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with asyncio.Runner() as runner:
        editor = Editor(runner, tmp_path_factory.mktemp("my modèls"))
        yield editor
        editor.ask("shutdown", None)
        editor.client.exit(None)
        runner.run(asyncio.wait_for(editor.client.stop(), 60))


@pytest.fixture
def editor(running):
    yield running
    assert running.complaints == []


def test_diagnostics_come_and_go(editor):
    assert editor.underlined(HEAD + "constraint: tag[0] == PRE") == [(6, "PRE")]
    assert "did you mean `PER`" in editor.faults()[0].message
    assert editor.underlined(HEAD + "constraint: tag[0] == PER") == []
    editor.write("var")
    editor.close("main.ccm")
    assert editor.faults() == []


def test_ordering_a_label_is_a_warning(editor):
    assert editor.underlined(HEAD + "constraint: word[0] < PER") == [(6, "PER")]
    assert editor.faults()[0].severity == 2 and "position" in editor.faults()[0].message


def test_each_broken_statement_is_reported_once(editor):
    text = (
        "set Tag = {O, B\n"
        "var y[Nowhere]: bool\n"
        "var z: Tag\n"
        "constraint: y[0] and z == B\n"
        "var ok: bool\n"
        "constrant c: ok\n"
        "constraint: ok and\n"
        "constraint: ok = ok\n"
        "maximize ok + typo\n"
    )
    expected = [(0, ""), (1, "Nowhere"), (5, "constrant"), (6, ""), (7, "="), (8, "typo")]
    assert editor.underlined(text) == expected


def test_line_numbers_in_messages_are_the_file_s(editor):
    editor.write(HEAD + "maximize (1\nset More")
    assert "`(` on line 7" in editor.faults()[0].message


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_positions_count_utf16_units(editor, newline):
    text = f'\ufeff# \u2028 \f{newline}var 𝒳: {{"😀", é}} constraint: 𝒳 == "😀" or oops'
    assert editor.underlined(text) == [(1, "oops")]
    found = editor.definition(text.replace("oops", "𝒳 == ‸é"))
    assert found.range == lsp.Range(lsp.Position(1, 15), lsp.Position(1, 16))


def test_deep_nesting_is_a_diagnostic(editor):
    editor.write("maximize " + "-" * 3000 + "1")
    assert "nests too deeply" in editor.faults()[0].message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gold: t‸ag[0] == O", ["var tag[Tokens]: Tag", 'O, PER, "B-LOC"', r"for \<each\> token"]),
        ("gold: tag[0] == O‸", ["Label of Tag, Mood"]),
        ('gold: tag[0] == "B-‸LOC"', ["Label of Tag."]),
        ("gold: forall i in Tokens: tag[‸i] == O", ["i in Tokens", "Bound name"]),
        ("gold: forall i in Tok‸ens: tag[", ["set Tokens", "comes with the data"]),
        ("input length: int maximize len‸gth(word[0])", ["length(s)"]),
        ("input length: int maximize len‸gth", ["input length: int"]),
        ("input weight: int score s on tag[0] with wei‸ght = weight", ["Multiplies"]),
        ("maximize posi‸tion(tag[0], Tag)", ["position(x, S)"]),
        ("var x[Tokens, Tokens]: bool constraint: clus‸ters(x)", ["clusters(link)"]),
        ("score s on tag[0] learn k‸nn", ["neighbours"]),
        ("constraint t‸ag: tag[0] == O penalty 2", ["Constraint, soft"]),
        ("constraint c‸: tag[0] == O priority 2", ["with priority 2"]),
        ("var n: 0..3 constraint c‸: n <= 1 penalty 2 per unit", ["soft, per unit"]),
    ],
)
def test_hover(editor, text, expected):
    shown = editor.hover(HEAD + text)
    assert [part for part in expected if part not in shown] == []


@pytest.mark.parametrize("text", ["# t‸ag", "maximize 1‸2", "maximize unkn‸own", "‸"])
def test_nothing_to_show(editor, text):
    assert editor.hover(HEAD + text) is None
    assert editor.definition(HEAD + text) is None


@pytest.mark.parametrize(
    "text",
    [
        "var »x: bool maximize x‸",
        "set A = {»a} set B = {a} var x: B gold: x == ‸a",
        'set A = {»a} var x: A gold: x == "‸a"',
        'var x: {»"a-b"} gold: x == "a‸-b"',
        "set T gold: (forall i in T: i > 0) and (exists »i in T: ‸i > 0)",
        "set T maximize sum(‸j for i, »j in T)",
        "set T gold: forall i in {‸i for »i in T}: true",
        "set T set E: (T, T) gold: forall (a, »b) in E where ‸b > 0: true",
        "set T var x[T]: bool score s[T, »i, j in T] on x[‸i]",
        "set T var x[T]: bool score s on x[‸i] for »i in T",
        "set T var x[T]: bool constraint: (forall »i in T: x[i]) penalty ‸i",
        "def f(a) = a def g(»a) = (‸a) + 1",
        "var »x[Missing]: bool\ngold: ‸x[0]",
        "set T\ngold: forall »i in T: ‸i >",
    ],
)
def test_definition(editor, text):
    found = editor.definition(text.replace("»", ""))
    target = text.replace("‸", "")
    assert (found.uri, found.range.start) == (editor.uri(), position_of(target, target.index("»")))


def test_a_model_with_no_file(editor):
    assert editor.definition("var x: bool maximize ‸x", "untitled:One").uri == "untitled:One"


def test_imports(editor):
    (editor.folder / "base.ccm").write_text("# Shared.\nvar shared: bool\n")
    base, main = editor.uri("base.ccm"), 'import "base.ccm"\nmaximize ‸shared'
    assert editor.definition('import "ba‸se.ccm"').uri == base
    found = editor.definition(main)
    assert (found.uri, found.range.start) == (base, lsp.Position(1, 4))
    assert "in base.ccm" in editor.hover(main)
    assert "shared" in editor.complete(main)

    editor.write("\nvar shared bool", "base.ccm")
    (fault,) = editor.faults()
    assert fault.range.start.line == 0
    assert fault.message.startswith("base.ccm:2: ")
    assert fault.related_information[0].location.uri == base
    editor.close("base.ccm")
    assert editor.faults() == []

    assert editor.underlined('import "gone.ccm"\nmaximize x') == [(0, '"gone.ccm"')]
    assert editor.definition('import "go‸ne.ccm"') is None
    assert editor.underlined('import "main.ccm"\nvar x: bool') == []


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        ("‸", {"constraint", "var"}, {"tag", "count"}),
        ("cons‸", {"constraint"}, {"tag"}),
        ("gold: ‸\nvar later: bool", {"tag", "PER", "forall", "count"}, {"later", "var", "then"}),
        ("gold: forall i, j in Tokens: tag[‸", {"i", "j", "Tokens"}, {"penalty"}),
        ("maximize count(tag[‸] for k in Tokens)", {"k"}, set()),
        ("gold: (forall i in Tokens: true) and wo‸rd", {"word"}, {"i"}),
        ("def f(a, b) = ‸", {"a", "b"}, {"f"}),
        ("var broken[: bool\ngold: ‸", {"tag", "broken"}, set()),
        ("gold: a = b and ‸", {"tag"}, set()),
        ("input n: ‸", {"int", "vector", "Tag"}, set()),
        ("var v: ‸", {"bool", "Tag"}, {"int"}),
        ("var ‸", set(), {"tag", "bool"}),
        ("constraint c: true ‸", {"penalty", "and"}, {"tag"}),
        ("constraint c: true\n    penalty ‸", {"learned"}, set()),
        ("score s on tag[0] with weight = ‸", {"learned"}, set()),
        ("score s on tag[0] with ‸", {"weight", "default"}, {"parts", "tag"}),
        ("meso m on tag[0] with ties = true, p‸", {"parts"}, {"default"}),
        ("meso m on tag[0] with domains = ‸", {"all"}, set()),
        ("score s[i in Tokens] on tag[i] learn ‸", {"logistic", "from"}, {"tag"}),
        ("score s[i in Tokens] on tag[i] learn per ‸", {"i"}, {"tag"}),
        ("gold: # ta‸", set(), {"tag", "var"}),
    ],
)
def test_completion(editor, text, offered, withheld):
    found = set(editor.complete(HEAD + text))
    assert offered <= found
    assert not withheld & found


@pytest.mark.parametrize("text", ["tag[size(Tag)] == ‸", "tag[0] not in {O, P‸"])
def test_a_variable_s_own_labels_come_first(editor, text):
    assert editor.complete(HEAD + "gold: " + text)[:3] == ["O", "PER", '"B-LOC"']


def test_completion_replaces_the_string_being_typed(editor):
    text = HEAD + 'gold: "😀" != tag[0] and tag[0] == "B-‸"'
    (edit,) = [item.text_edit for item in editor.items(text) if item.label == '"B-LOC"']
    assert text_in(text.replace("‸", ""), edit.range) == '"B-"'


def test_every_prefix_of_a_model_gets_answers(editor):
    model = 'set T={a,"b"}\nvar y[i in T]:T\ndef f(x)=(x)\ngold:∀i∈T:f(y[i])==a # end'
    for end in range(len(model) + 1):
        text = model[:end] + "‸"
        editor.hover(text)
        for item in editor.items(text):
            assert item.text_edit.range.end == position_of(text, end)


def test_formatting(editor):
    (edit,) = editor.format("var  x:bool\r\nmaximize x#😀")
    assert edit.new_text == "var x: bool\r\nmaximize x  #😀\r\n"
    assert edit.range == lsp.Range(lsp.Position(0, 0), lsp.Position(1, 13))
    assert not editor.format(edit.new_text)
    assert editor.format("var  x") is None


def test_the_glossary_covers_the_language():
    assert set(glossary.FUNCTIONS) == set(BUILT_INS)
    assert set(glossary.OPTIONS) == {*SCORE_OPTIONS, *MESO_OPTIONS, *SHOW_OPTIONS}
    assert set(glossary.LEARNERS) == set(LEARNERS)


def test_without_pygls_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls", None)
    with pytest.raises(CCMError, match=r"ccm-lang\[lsp\]"):
        editing.lsp()
