"""The commands, run in this process on files in a temporary folder."""

import gzip
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ccm import library
from ccm.cli import app

TAGGER = """set Tokens
set Tag = {O, B, I}
input word[Tokens]: str
var tag[Tokens]: Tag outside O
score emit[i in Tokens] on tag[i]
constraint inside: forall i in Tokens: tag[i] == I -> tag[i-1] != O
"""
CAPITALS = """input n: int
input word[1..n]: str
set Tag = {O, NAME}
var tag[1..n]: Tag
var any: bool
var topic[1..2]: bool
constraint: forall i in 1..n: tag[i] == NAME <-> word[i] != lower(word[i])
constraint short: n < 3
"""
DATA = {"word": ["New", "York"], "emit": [[0.5, 0.25, 0], [0.25, 0, 1]]}
LINE = json.dumps(DATA) + "\n"
ANSWER = {"status": "optimal", "objective": 1.25, "values": {"tag": ["B", "I"]}, "violations": {}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that what plugins add is undone
    write("tagger.ccm", TAGGER)
    write("capitals.ccm", CAPITALS)
    write("one.json", LINE)
    write("three.jsonl", "".join(json.dumps({"id": k, **DATA}) + "\n" for k in range(3)))


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def ccm(command, *more, status=0, stdin=None):
    done = CliRunner().invoke(app, [*command.split(), *more], stdin, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def lines(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]


def test_version_and_help():
    assert ccm("--version").stdout.startswith("ccm 0.")
    for command in app.registered_commands:
        assert command.name in ccm("--help").stdout
        assert f"{command.name} [OPTIONS]" in ccm(f"{command.name} -h").stdout


def test_tables_show_words_beside_their_values():
    assert ccm("solve tagger.ccm one.json").stdout == (
        "optimal, objective 1.25\n\nTokens  word  tag\n0       New   B\n1       York  I\n"
    )


def test_tables_name_members_and_not_positions():
    write(
        "m.ccm",
        """set S = {a, b}  var x[3..4]: 0..9  var y[1..2, S, 5..6]: bool  var z[7..7, {a}]: 1..1
        constraint: forall i in 3..4: x[i] == i
        constraint: forall i in 1..2, s in S, j in 5..6: y[i, s, j] <-> s == b and i * j == 10
        constraint low: x[3] == 0 penalty 2""",
    )
    shown = [line.split() for line in ccm("solve m.ccm").stdout.splitlines()]
    for row in "3 3", "4 4", "2 b 5 true", "z a", "7 1", "violated: low (1 time)":
        assert row.split() in shown


def test_a_batch_names_each_instance_and_sums_up():
    shown = ccm("solve tagger.ccm three.jsonl").stdout
    assert "id 2: optimal" in shown
    assert shown.endswith("3 instances: 3 optimal\n")


def test_a_ready_model_solves_its_example_unless_a_file_has_its_name():
    assert "spouse_of" in ccm("solve entity_relation").stdout
    write("ner", "maximize 7")
    assert ccm("solve ner").stdout == "optimal, objective 7\n"


def test_users_text_stays_text():
    hostile = "[bold]\x1b[2J\x9b\u202e"
    write("odd.json", json.dumps({**DATA, "id": hostile, "word": [hostile, "a\nb"]}))
    shown = ccm("solve tagger.ccm odd.json").stdout
    assert r"[bold]\x1b[2J\x9b\u202e" in shown
    assert r"a\nb" in shown
    printed = ccm("solve tagger.ccm odd.json --json").stdout
    assert printed.rstrip().isprintable()
    assert lines(printed)[0]["id"] == hostile
    write("m.ccm", "var x # \x1b[2J")
    assert "\x1b" not in ccm("solve m.ccm", status=2).stderr


def test_json_is_strict():
    write("odd.json", '{"id": [NaN, -Infinity, "\\ud800é"]}')
    [result] = lines(ccm("solve tables_and_chairs odd.json --json").stdout)
    assert result["id"] == ["nan", "-inf", "\ud800é"]


@pytest.mark.parametrize(
    "content",
    [
        (LINE * 2).encode(),
        (LINE + "\n" + LINE.strip()).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps([DATA, DATA], indent="\t").encode(),
    ],
)
def test_files_and_standard_input_as_people_save_them(content):
    write("my dätä.JSON", content)
    write("data.gz", gzip.compress(content))
    for path in "my dätä.JSON", "data.gz", "-":
        assert lines(ccm("solve tagger.ccm --json", path, stdin=content).stdout) == [ANSWER] * 2


def test_encoding():
    write("old.json", LINE.replace("New", "Né").encode("latin-1"))
    assert "--encoding" in ccm("solve tagger.ccm old.json", status=2).stderr
    assert "Né" in ccm("solve tagger.ccm old.json --encoding latin-1").stdout


def test_bad_lines_give_errors_with_their_numbers():
    write("data.jsonl", LINE + "\n{oops\n" + '{"id": 4, "emit": [[1]]}\n' + LINE)
    first, unread, unfit, last = lines(ccm("solve tagger.ccm data.jsonl --json", status=2).stdout)
    assert first == last == ANSWER
    assert unread["status"] == unfit["status"] == "error"
    assert unread["error"].startswith("data.jsonl:3:")
    assert (unfit["id"], unfit["error"][:13]) == (4, "data.jsonl:4:")
    done = ccm("solve tagger.ccm data.jsonl", status=2)
    assert done.stdout.endswith("4 instances: 2 optimal, 2 error\n")
    assert done.stderr.count("error: data.jsonl:") == 2


def test_common_given_and_solver():
    write("given.json", '{"tag": ["O", null]}')
    for given in "given.json", '{"tag": ["O", null]}':
        done = ccm("solve tagger.ccm --common one.json --solver highs --json --given", given)
        assert lines(done.stdout)[0]["values"] == {"tag": ["O", "O"]}


def test_infeasible_shows_the_conflict():
    command, given = "solve tagger.ccm one.json --given", '{"tag": ["O", "I"]}'
    assert "inside" in ccm(command, given, status=1).stdout
    done = ccm(command, given, "--json", status=1)
    assert lines(done.stdout) == [{"status": "infeasible"}]
    assert "inside" in done.stderr


def test_no_answer_in_time_is_status_1():
    done = ccm("solve tables_and_chairs --time-limit 0 --solver highs --json", status=1)
    assert lines(done.stdout)[0]["status"] == "unknown"


def test_html():
    ccm("solve tagger.ccm three.jsonl --html page.html")
    assert "inside" in Path("page.html").read_text("utf-8")


def test_a_warning_comes_once():
    write("data.jsonl", '{"hourss": 1}\n' * 40)
    done = ccm("solve tables_and_chairs data.jsonl --json")
    assert done.stderr == "warning: the data's key `hourss` is ignored; did you mean `hours`?\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve entity_relatoin", "did you mean `entity_relation`"),
        ("solve tagger.ccm", "Tokens"),
        ("solve tagger.ccm gone.json", "gone.json: cannot read"),
        ("solve tagger.ccm empty.jsonl", "empty.jsonl: there are no instances"),
        ("solve tagger.ccm one.json --common three.jsonl", "three.jsonl:2"),
        ("solve tagger.ccm one.json --given {tag}", "--given:1"),
        ("solve ner --solver gurobbi", "no solver"),
        ("solve ner --time-limit -1", "seconds"),
        ("solve ner --batch-size 0", "--batch-size"),
        ("solve ner --limit max_cell=5", "did you mean `max_cells`"),
        ("solve ner --limit max_cells=lots", "positive number"),
        ("solve ner --limit max_source=1e1", "max_source = 10"),
        ("solve ner --plugin gone.py", "gone.py: cannot load"),
        ("solve ner --resume", "needs the `-o FILE`"),
        ("solve ner -o gone/out.jsonl", "folder does not exist"),
        ("solve ner --html -", "needs a file"),
        ("solve tables_and_chairs words.txt --columns word -o x", "add `--json`"),
        ("solve ner -o .", "is a folder"),
        ("solve tagger.ccm one.json -o ./one.json", "would replace an input"),
        ("compile ner -o ner.txt", ".lp or .mps"),
        ("models nerr", "did you mean `ner`"),
        ("models --copy here", "needs a model"),
    ],
)
def test_faults_are_messages(command, message):
    write("empty.jsonl", "\n")
    write("words.txt", "Ada\n")
    before = sorted(Path().iterdir())
    done = ccm(command, status=2)
    assert message in done.stderr
    assert (done.stdout, sorted(Path().iterdir())) == ("", before)


@pytest.mark.parametrize("plugin", ["worths.py", "worths"])
def test_plugins(plugin):
    write("m.ccm", "extern worth var x: 0..9 maximize worth(x)")
    write("worths.py", "BEST = 6\ndef worth(x):\n    return -abs(x - BEST)\n")
    assert lines(ccm("solve m.ccm --json --plugin", plugin).stdout)[0]["values"] == {"x": 6}


def test_output_files():
    before = set(Path().iterdir())
    done = ccm("solve tagger.ccm one.json -o out.jsonl")
    assert (done.stdout, done.stderr) == ("", "1 instance: 1 optimal; wrote out.jsonl\n")
    ccm("solve tagger.ccm one.json -o out.jsonl.gz")
    assert lines(Path("out.jsonl").read_text()) == [ANSWER]
    assert lines(gzip.decompress(Path("out.jsonl.gz").read_bytes())) == [ANSWER]
    assert {path.name for path in set(Path().iterdir()) - before} == {"out.jsonl", "out.jsonl.gz"}


def test_a_failed_run_keeps_the_old_output():
    write("out.jsonl", "old")
    ccm("solve tagger.ccm gone.jsonl -o out.jsonl", status=2)
    assert Path("out.jsonl").read_text() == "old"


def test_conll_is_written_back():
    write("in.conll", b"Ada x\npaid x\n\na x\nb x\nc x\n\ncaf\xe9 x\n\nBob x\n")
    command = "solve capitals.ccm in.conll --columns word,_ -o"
    assert "in.conll:8" in ccm(command, "out.conll", status=2).stderr
    assert Path("out.conll").read_bytes() == (
        b"Ada x NAME\npaid x O\n\na x _\nb x _\nc x _\n\ncaf\xe9 x\n\nBob x NAME\n"
    )
    ccm(command, "out.jsonl", status=2)
    statuses = [result["status"] for result in lines(Path("out.jsonl").read_text())]
    assert statuses == ["optimal", "infeasible", "error", "optimal"]


@pytest.mark.parametrize("saved", ["out.jsonl.partial", "out.jsonl"])
def test_resume_keeps_whole_results_and_solves_the_rest(saved):
    write(saved, '{"id": 0, "status": "unknown"}\n{"id": 1, "sta')
    ccm("solve tagger.ccm three.jsonl -o out.jsonl --resume", status=1)
    rest = [{"id": k, **ANSWER} for k in (1, 2)]
    assert lines(Path("out.jsonl").read_text()) == [{"id": 0, "status": "unknown"}, *rest]
    assert not Path("out.jsonl.partial").exists()


def test_resume_conll():
    write("in.conll", "Ada\n\nBob\n")
    write("out.partial", '{"status": "optimal", "objective": 0, "values": {"tag": ["O"]}}\n')
    ccm("solve capitals.ccm in.conll --columns word -o out --resume")
    assert Path("out").read_text() == "Ada O\n\nBob NAME\n"


@pytest.mark.parametrize(
    "saved",
    [
        '{"id": 9, "status": "unknown"}\n',
        "notes\n",
        "".join(f'{{"id": {k}, "status": "unknown"}}\n' for k in range(4)),
    ],
)
def test_resume_refuses_other_results(saved):
    write("out.jsonl", saved)
    done = ccm("solve tagger.ccm three.jsonl -o out.jsonl --resume", status=2)
    assert "cannot resume" in done.stderr
    assert [path.read_text() for path in Path().glob("out*")] == [saved]


def test_check():
    assert "1 variable, 1 score, 1 constraint" in ccm("check tagger.ccm").stdout
    assert "3 instances" in ccm("check tagger.ccm three.jsonl").stdout
    write("bad.ccm", TAGGER.replace("!= O", "!= OO"))
    assert "bad.ccm:6:" in ccm("check bad.ccm", status=2).stderr
    write("bad.jsonl", LINE + '{"emit": [[1]]}\n{\n')
    assert ccm("check tagger.ccm bad.jsonl", status=2).stderr.count("error: bad.jsonl:") == 2


def test_check_finds_gold_that_breaks_a_rule():
    write("gold.conll", "New B\nYork I\n\nin O\nRome I\n")
    shown = ccm("check tagger.ccm gold.conll --columns word,tag", status=1).stdout
    assert "broken in 1 of" in shown
    assert "instance 2" in shown


def test_compile():
    assert "labour" in ccm("compile tables_and_chairs").stdout
    assert "the first" in ccm("compile tagger.ccm three.jsonl").stderr
    for name, section in ("m.lp", "subject to"), ("m.MPS", "columns"):
        ccm("compile tables_and_chairs -o", name)
        assert section in Path(name).read_text().lower()


def test_models():
    listed = json.loads(ccm("models --json").stdout)
    assert listed == [{"name": n, "summary": library.summary(n)} for n in library.names()]
    assert len(ccm("models").stdout.splitlines()) == len(listed)
    assert ccm("models ner").stdout == library.model_path("ner").read_text("utf-8")


def test_a_copy_has_its_imports_and_spares_changed_files(monkeypatch):
    Path("ready/parts").mkdir(parents=True)
    write("ready/top.ccm", '# Top.\nimport "parts/x.ccm" maximize x')
    write("ready/parts/x.ccm", "input n: int var x: 0..n")
    write("ready/top.json", '{"n": 4}')
    monkeypatch.setattr(library, "folder", lambda: Path("ready").resolve())
    ccm("models top --copy mine")
    assert "objective 4" in ccm("solve mine/top.ccm mine/top.json").stdout
    write("mine/top.json", "changed")
    assert "exists" in ccm("models top --copy mine", status=2).stderr
    assert Path("mine/top.json").read_text() == "changed"


def test_an_empty_model_gets_a_warning():
    write("empty.ccm", "\n")
    assert ccm("solve empty.ccm").stderr == "warning: empty.ccm is empty\n"


def test_fmt_does_not_steer_the_terminal():
    write("coloured.ccm", "\x1b[31mvar x: bool\n")
    complaint = CliRunner().invoke(app, ["fmt", "coloured.ccm"], color=True).stderr
    assert "\x1b" not in complaint
    assert "[31mvar x" in complaint


def test_explain_gives_strict_json():
    write("named.json", json.dumps({"id": float("inf"), **DATA}))
    assert lines(ccm("explain tagger.ccm named.json --json").stdout)[0]["id"] == "inf"
