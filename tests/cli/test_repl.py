"""`ccm repl`, on piped input and at a prompt that is fed keys."""

import json
import subprocess
import sys

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.cli.repl import commands, prompt
from ccm.cli.repl.entries import piped_entries
from ccm.cli.repl.session import Session

MODEL = """\
set Tokens
set Tag = {O, B, I, "B-X"}
var tag[Tokens]: Tag outside "O"
score emit[i in Tokens] on tag[i]
import "rules/bio.ccm"
"""
RULE = "constraint bio: forall i in Tokens:\n    tag[i] == I -> tag[i-1] != O  # why\n"
DATA = {"emit": [[1, 0.5, 0, 0], [0, 0, 2, 0]]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(prompt.platformdirs, "user_state_path", lambda *_, **__: tmp_path)
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "bio.ccm").write_text(RULE)
    (tmp_path / "m.ccm").write_text(MODEL)
    (tmp_path / "d.jsonl").write_text(json.dumps(DATA) + '\n{"emit": [[0, 7, 0, 0]]}\n')
    return tmp_path


@pytest.fixture
def session():
    session = Session()
    session.start("m.ccm", "d.jsonl", None)
    return session


def enter(session, *entries):
    return [commands.answer(session, entry) for entry in entries][-1]


def objective(session, *entries):
    return float(enter(session, *entries, ":solve").split()[2])


def piped(text, *arguments):
    return CliRunner().invoke(app, ["repl", *arguments], input=text)


def test_a_formula_shows_its_rows(session):
    assert "a <= b + c" in enter(Session(), "a -> b or c")
    assert "<=" in enter(Session(), "score -> gold")
    assert "tag[0]" in enter(session, "tag[1] == I -> tag[0] == B")
    assert enter(Session(), ":load m.ccm", "a -> b").endswith("taken as Boolean: a, b")
    assert len(session.history) == 1


def test_relaxing_and_priorities(session):
    enter(session, "constraint first: tag[0] == I")
    assert enter(session, ":solve").startswith("infeasible")
    assert enter(session, ":relax").startswith("relaxed, objective 2.5")
    assert objective(session, ":undo", "constraint: tag[0] == I priority 1") == 2.5
    assert objective(session, "constraint: tag[1] == O priority 2") == 1


def test_statements_extend_the_model_and_are_undone(session):
    assert objective(session) == 2.5
    assert objective(session, "constraint no_b: forall i in Tokens: tag[i] != B") == 2
    assert enter(session, ":undo").startswith("undid constraint no_b")
    assert objective(session) == 2.5
    with pytest.raises(ccm.CCMError, match="nothing to undo"):
        enter(session, ":undo")


def test_rules_switch_off_and_on(session):
    assert objective(session, ":off bio") == 3
    assert "already holds" in enter(session, ":why-not tag[0] == O and tag[1] == I")
    assert enter(session, ":rules").startswith("1  off  constraint bio")
    assert objective(session, ":on 1") == 2.5
    assert objective(session, "constraint: tag[0] == O constraint: tag[1] != O", ":off 3") == 1
    assert objective(session, ":off 2", ":on 3") == 2.5


def test_fixing_explaining_and_asking(session):
    assert "O would break bio (bio.ccm:1) for i = 1" in enter(session, ":explain")
    assert "costs 1.5" in enter(session, ":why-not tag[0] == O")
    assert objective(session, ":fix tag[0] = O") == 1
    assert "given: tag[1] == I" in enter(session, ":fix tag[1] == I", ":solve")
    assert objective(session, ":unfix tag[0]") == 2.5
    assert objective(session, ':fix tag[0] = "B-X"') == 2
    assert objective(session, ":unfix") == 2.5


def test_fixing_every_kind_of_index(folder):
    session = Session()
    enter(session, "set K", "set E: (K, K)", "var on[E]: bool", "var m[K, 1..2]: -2..2", "var k: K")
    enter(session, ':data {"K": ["a", "b c"], "E": [["a", "b c"]]}')
    enter(session, ':fix on[a, "b c"] = true', ":fix m[a, 2] = -1", ':fix k = "b c"', ":save s.ccm")
    state = session.state
    saved = ccm.load("s.ccm").solve(state.instance)
    for result in (state.model.solve(state.instance, given=state.given), saved):
        assert (result["on"], result["m"]["a"][1], result["k"]) == ([True], -1, "b c")


def test_data_commands(session):
    assert "cleared" in enter(session, ":fix tag[0] = O", ":instance 2")
    assert objective(session) == 7
    assert objective(session, ":set emit = [[0, 0, 0, 9]]") == 9
    assert objective(session, ':data {"emit": [[4, 0, 0, 0]]}') == 4
    assert objective(session, ":data {}", ':common {"emit": [[5, 0, 0, 0]]}') == 5
    assert objective(session, ':data "d.jsonl"') == 2.5


def test_reloading_keeps_what_was_typed(session, folder):
    enter(session, "maximize 10", ":off bio")
    (folder / "m.ccm").write_text("\n" + MODEL + "maximize 100")
    assert objective(session, ":reload") == 113
    (folder / "m.ccm").write_text("var")
    with pytest.raises(ccm.ModelError):
        enter(session, ":reload")
    assert objective(session) == 113


def test_a_saved_session_gives_the_same_answer_anywhere(session, folder):
    expected = objective(session, ":off bio", "maximize 10  # bonus", ":fix tag[0] = B")
    enter(session, ":save rules/out.ccm", ":save rules/out.ccm")
    (folder / "rules" / "bio.ccm").unlink()
    assert ccm.load("rules/out.ccm").solve(DATA).objective == expected == 12.5
    assert "# constraint bio" in (folder / "rules" / "out.ccm").read_text()


def test_saving_replaces_a_file_only_when_told(session, folder):
    with pytest.raises(ccm.CCMError, match="exists"):
        enter(session, "maximize 10", ":save m.ccm")
    assert (folder / "m.ccm").read_text() == MODEL
    assert objective(session, ":save! m.ccm", ":reload") == 12.5


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("a -> -> b", "expected an expression"),
        ("constraint: tga[0] == O", "did you mean `tag`"),
        ("var tag: bool", "already declared"),
        (":slove", "did you mean `:solve`"),
        (":load", "`:load MODEL`"),
        (":load missing.ccm", "no such file"),
        (":data missing.json", "missing.json"),
        (":data -", "standard input"),
        (":set emit = [1,", "JSON"),
        (":instance 3", "from 1 to 2"),
        (":fix tag[5] = O", "not in `Tokens`"),
        (":fix tag[0] = Q", "not in `Tag`"),
        (":fix tag = O", "one index"),
        (":fix tag[0]", "its value"),
        (":off boi", "did you mean `bio`"),
        (":save! d.jsonl", "ends in `.ccm`"),
        (":save nowhere/m.ccm", "folder does not exist"),
    ],
)
def test_an_error_changes_nothing_and_the_session_goes_on(entry, message):
    result = piped(f"{entry}\n:solve\n", "m.ccm", "d.jsonl")
    assert message in result.stderr
    assert result.exit_code == 0 and result.stdout.startswith("optimal, objective 2.5")


def test_a_command_needs_no_colon_unless_it_is_a_formula():
    result = piped("fix tag[0] = O\nsolve\nfix -> show\nexit\nhelp\n", "m.ccm", "d.jsonl")
    assert result.stdout.startswith("optimal, objective 1") and "fix <= show" in result.stdout
    assert not result.stderr and ":undo" not in result.stdout


def test_piped_entries_span_lines():
    entries = [
        "var a: bool",
        "constraint c:\n  a\n  # soft\n  penalty 2",
        "constraint d: a\nor b\npenalty 2",
        "penalty -> a",
        "a ->\nb",
        "constraint: a or",
        "maximize a",
        ":solve",
    ]
    assert list(piped_entries(["# first", "", *"\n".join(entries).split("\n")])) == entries


def test_the_command_reads_a_windows_file_from_a_pipe():
    script = "\ufeffvar é: 0..3\r\n\r\nmaximize\r\n\té\r\n:solve\r\n:quit\r\n:help\r\n".encode()
    command = [sys.executable, "-X", "utf8", "-c", "from ccm.cli import main; main()", "repl"]
    done = subprocess.run(command, input=script, capture_output=True, check=True)
    assert (done.stdout.decode().split(), done.stderr) == (
        ["optimal,", "objective", "3", "é", "3"],
        b"",
    )


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ta", ["tag"]),
        ("tag[0] == B", ["B", '"B-X"']),
        ('tag[0] == "B-', ['"B-X"']),
        ("fora", ["forall"]),
        (":wh", ["why-not"]),
        (":off b", ["bio"]),
        (":fix ta", ["tag"]),
        (":data d", [".jsonl"]),
    ],
)
def test_completion(session, typed, offered):
    found = prompt.SessionCompleter(session).get_completions(Document(typed), CompleteEvent())
    assert [completion.text for completion in found] == offered


def typed(session, keys):
    with create_pipe_input() as keyboard, create_app_session(keyboard, DummyOutput()):
        keyboard.send_text(keys + "\x04")
        return [entry.strip() for entry in prompt.typed_entries(session)]


def test_the_prompt_waits_for_whole_entries_and_keeps_history(session, folder):
    keys = "a -> b\rdropped\x03constraint c:\ra\rpenalty 1\r\r"
    assert typed(session, keys) == ["a -> b", "constraint c:\n    a\n    penalty 1"]
    assert "a -> b" in (folder / "history").read_text()
