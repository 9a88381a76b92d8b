import json
import os
import random
import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from ccm.cli.editing import fmt, lsp
from ccm.errors import LimitError, ModelError
from ccm.language.source import Source
from ccm.language.syntax import layout
from ccm.language.syntax.formatter import format_source
from ccm.language.syntax.parser import parse_model
from ccm.language.syntax.tree import Node

TIDY = """\
# Every kind of statement, in the standard layout.
import "rules.ccm"
extern similar

set Tokens  # from the data
set Edges: (Tokens, Tokens)
set Chunk = {"B-X", 'I-X'} + {O}
set Tag = {
    O,
    # Rare ones.
    MISC,  # anything else
}
set Short = {(i, j) for i, j in 0..n-1, k in 1 .. 2 * n where i < j}
input weight[Tokens]: real outside -1 = .5
var tag[i in Tokens, (a, b) in Edges where a != b]: Tag outside "O"

def nothing() = none
def context(i) = [lower(word[i + k]) for k in -2..2]
def cost(i) =
    if tag[i] == O then 0
    else if tag[i] not in {MISC} then 1e3
    else 7 // 2

score move on tag[i-1], count(a, b) as 0..2 for i in Tokens where i > 0 with weight = 2
    learn
meso trigram[i in Tokens] on tag[i-1], (tag[j] for j in Tokens)
    with constraints = all, parts = {2, 3}
    learn knn(k = 7) per i from context(i), [a, b] sample 0.5

constraint: ∀ i ∈ Tokens: ¬a ∧ f() ↔ (b xor c)
constraint runs:
    forall i in Tokens:
        # The first token has no neighbour.
        i > 0
            and tag[i] == MISC
        -> exists j in Tokens: tag[j] == O
    penalty learned
    # penalty 3
constraint: n <= 4 penalty 2 per unit priority -1
constraint load:
    n <= 3
    priority 2
maximize -(a - b)
gold: true
"""
TOKEN = re.compile(r"""#.*|"[^"]*"|'[^']*'|\.\.|\d*\.\d+|\d+e-\d+|\w+|<[-=]>|[-=]>|[=!<>]=|//|\S""")
MESSY = "var  x :bool # yes\n\n\n\nmaximize 2*x"
CLEANED = "var x: bool  # yes\n\nmaximize 2 * x\n"


def formatted(text):
    return format_source(Source(text))


def shape(node):
    return (node.kind, *map(shape, node.parts)) if isinstance(node, Node) else repr(node)


def tree(text):
    return [shape(statement) for statement in parse_model(Source(text))]


def tokens(text):
    """The tokens and comments, in order."""
    return [token.rstrip() for token in TOKEN.findall(text)]


def code_tokens(text):
    return [token for token in tokens(text) if not token.startswith("#")]


def assert_safe(text):
    once = formatted(text)
    assert tree(once) == tree(text)
    assert tokens(once) == tokens(text)
    assert formatted(once) == once
    assert not any(line != line.rstrip() for line in once.split("\n"))
    return once


@pytest.fixture(scope="module")
def models():
    """Half of the cases' models, if they parse, less the statements that an earlier one has."""
    files = sorted((Path(__file__).parents[2] / "cases").glob("*.jsonl"))
    lines = [line for file in files for line in file.read_text("utf-8").splitlines()]
    texts, seen = [], set()
    for text in (json.loads(line)["model"] for line in lines[::2]):
        try:
            starts = [statement.span.start for statement in parse_model(Source(text))]
        except ModelError:
            continue
        statements = [text[start:end] for start, end in zip(starts, [*starts[1:], None])]
        texts.append("".join(statement for statement in statements if statement not in seen))
        seen.update(statements)
    assert len(texts) > 200
    return texts


def test_tidy_text_stays():
    assert assert_safe(TIDY) == TIDY


def test_cases_with_comments_between_tokens(models, monkeypatch):
    rng = random.Random(0)
    gaps = [" ", "\n", " # {}\n", "\n\n  # {}\n\t", "#{}\n# {}b\n"]
    for text in models:
        monkeypatch.setattr(layout, "WIDTH", rng.choice([30, 60, 100]))
        plain = rng.choice([0, 10, 100, 10_000])
        chosen = rng.choices(gaps, [plain, 1, 1, 1, 1], k=len(words := code_tokens(text)))
        assert_safe("".join(w + gap.format(n, n) for n, (w, gap) in enumerate(zip(words, chosen))))


def test_a_comment_alone_in_each_gap_of_each_statement():
    for statement in parse_model(Source(TIDY)):
        words = code_tokens(TIDY[statement.span.start : statement.span.end])
        for position in range(len(words) + 1):
            assert_safe(" ".join([*words[:position], "# note\n", *words[position:]]))


def test_lines_fit(models):
    for text in models[::4]:
        assert max(map(len, formatted(text).split("\n"))) <= 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n \n", ""),
        ("\n\n  # only this  ", "# only this\n"),
        (MESSY, CLEANED),
        (MESSY.replace("\n", "\r\n"), CLEANED),
        ("  set A\n  # about B\n\tset B set C", "set A\n# about B\nset B\nset C\n"),
        ("input set:int maximize set--set", "input set: int\nmaximize set - -set\n"),
        ('def s="a  #b"#c', 'def s = "a  #b"  #c\n'),
        ("maximize y[i - 1]+f(i-1)", "maximize y[i-1] + f(i - 1)\n"),
        ("gold: a and\nb", "gold:\n    a\n    and b\n"),
        ("gold: a\n==\nb", "gold: a == b\n"),
    ],
)
def test_layout(text, expected):
    assert assert_safe(text) == expected


def test_long_statements_break_at_their_loosest_joints():
    wrapped = """\
set Month = {january, february, march, april, may, june, july, august, september, october, november,
             december}
constraint agreement:
    forall first, second in Mentions where first < second and sentence[first] == sentence[second]:
        link[first, second] -> gender[first] == gender[second] and number[first] == number[second]
    penalty 2
constraint few:
    count(head[modifier] == candidate
          for modifier in Words, candidate in Nodes where part_of_speech[modifier] == "DET") <= 1
score emit[i in Tokens] on tag[i]
    learn logistic(C = 1.0) from context(i), suffix(word[i], 3), (pos[i-1], pos[i]), embedding[i]
"""
    assert formatted(" ".join(wrapped.split())) == wrapped


def test_faults_are_errors():
    with pytest.raises(ModelError, match="compare with `==`"):
        formatted("constraint: a = b")
    with pytest.raises(LimitError, match="nests too deeply"):
        formatted("maximize " + "(" * 3000 + "1" + ")" * 3000)


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(fmt)
    app.command()(lsp)
    return CliRunner().invoke(app, ["fmt", *map(str, arguments)], input=stdin)


def test_check_then_format_a_folder(tmp_path):
    model, hidden, other = tmp_path / "a/m.ccm", tmp_path / ".venv/m.ccm", tmp_path / "notes.txt"
    for file in (model, hidden, other):
        file.parent.mkdir(exist_ok=True)
        file.write_text(MESSY)
    checked = run("--check", tmp_path)
    assert (checked.exit_code, checked.stderr) == (1, f"would reformat {model}\n")
    assert model.read_text() == MESSY
    assert run(tmp_path).exit_code == 0
    assert [file.read_text() for file in (model, hidden, other)] == [CLEANED, MESSY, MESSY]
    assert run("--check", tmp_path).exit_code == 0
    assert list(model.parent.iterdir()) == [model]


def test_bad_files_are_left_and_the_rest_is_formatted(tmp_path):
    contents = {"a.ccm": b"var  x bool", "b.ccm": b"# caf\xe9", "c.ccm": MESSY.encode()}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    assert run("--check", tmp_path).exit_code == 2
    result = run(tmp_path / "missing.ccm", tmp_path)
    assert result.exit_code == 2
    for message in ("missing.ccm: cannot read", "a.ccm:1:8: expected `:`", "not UTF-8"):
        assert message in result.stderr
    after = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    assert after == contents | {"c.ccm": CLEANED.encode()}


def test_standard_input():
    result = run("-", stdin="\ufeff" + MESSY + " # ü")
    assert (result.exit_code, result.stdout) == (0, CLEANED[:-1] + "  # ü\n")
    assert run("-", stdin=CLEANED).stdout == CLEANED
    assert [run("--check", "-", stdin=text).exit_code for text in (CLEANED, MESSY)] == [0, 1]
    for bad in (b"var x", b"\xff"):
        result = run("-", stdin=bad)
        assert (result.exit_code, result.stdout) == (2, "")
        assert "<stdin>" in result.stderr


def test_windows_line_ends_stay(tmp_path):
    file = tmp_path / "m.ccm"
    file.write_text(CLEANED, "utf-8-sig", newline="\r\n")
    assert run("--check", file).exit_code == 0
    file.write_text(MESSY, "utf-8-sig", newline="\r\n")
    run(file)
    assert file.read_bytes() == CLEANED.replace("\n", "\r\n").encode()


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_links_and_modes_stay(tmp_path):
    file, link = tmp_path / "m.ccm", tmp_path / "link.ccm"
    file.write_text(MESSY)
    file.chmod(0o640)
    link.symlink_to(file)
    run(link)
    assert link.is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == (CLEANED, 0o640)


def test_a_failed_write_loses_nothing(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "m.ccm"
    file.write_text(MESSY)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    result = run(file)
    assert result.exit_code == 2
    assert "No space left" in result.stderr
    assert [found.read_text() for found in tmp_path.iterdir()] == [MESSY]
