"""Tables on the command line: as DATA, with `--table`, and as output."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from ccm.cli import app

PAIRS = "a,b,log_odds\n007,7,2.5\n7,=x,1.5\n007,=x,-9\nNA,7,-1\n"
CLUSTERS = "Records,cluster\n007,0\n7,0\n'=x,1\nNA,2\n"
TOKENS = "Sentence;Word;Emit[O];Emit[B-X];note\n1;12;0,5;1,5;a\n1;1,5;2;0;b\n2;NA;1;0;c\n"
TAGGED = 'sentence,word,note,tag\n1,12,a,B-X\n1,"1,5",b,O\n2,NA,c,O\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("pairs.csv", PAIRS)
    write("tokens.csv", TOKENS)
    write("weeks.csv", "ID,Hours,Boards\nmay,6,46\njune,six,\njuly,2,\n")


def write(name, text):
    Path(name).write_text(text, "utf-8")


def ccm(command, status=0, stdin=None):
    done = CliRunner().invoke(app, command.split(), stdin, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def rows(text):
    return list(csv.reader(text.splitlines()))


@pytest.mark.parametrize("names", ["--table Pairs,log_odds=", "--table log_odds=", "--table ", ""])
def test_pairs_in_and_clusters_out(names):
    ccm(f"solve deduplication {names}pairs.csv -o clusters.csv")
    assert Path("clusters.csv").read_text() == CLUSTERS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PAIRS.partition("\n")[2], ""),
        (
            "Candidates\n\n" + PAIRS.replace(",", ";").replace(".", ",").upper().replace("X", "x"),
            "",
        ),
        (PAIRS.replace("log_odds", "score"), ""),
        ("".join(f"{k or ''},{line}\n" for k, line in enumerate(PAIRS.splitlines())), ""),
        (PAIRS.replace("\n", ",more\n"), "--columns a,b,log_odds,_"),
        (PAIRS.replace("\n", ",more\n"), "--rename more=_"),
        (PAIRS.replace("\n", ",more\n"), ""),
        ("log_odds,a,b\n2.5,007,7\n1.5,7,=x\n-9,007,=x\n-1,NA,7\n", ""),
    ],
)
def test_other_forms_of_the_pairs(text, options):
    done = ccm(f"solve deduplication --table Pairs,log_odds=- -o - {options}", stdin=text)
    assert done.output == CLUSTERS


def test_members_have_one_type_across_tables():
    write("records.csv", "record,name\n1,Ada\n2,A.\n1.10,Bo\n1.1,Cy\n")
    write("pairs.csv", "1,2,3\n")
    command = "solve deduplication --table Records=records.csv --table Pairs,log_odds=pairs.csv"
    assert ccm(f"{command} -o -").stdout == "Records,cluster\n1,0\n2,0\n1.10,1\n1.1,2\n"
    assert rows(ccm(f"{command} --rows link").stdout)[1:] == [["1", "2", "true"]]


def test_wide_and_long_tables():
    write("wide.csv", "task,ann,bo\nwash,1,2\ncook,1,3\n")
    write("long.csv", "t,w,fit\nwash,ann,1\nwash,bo,2\ncook,ann,1\ncook,bo,3\n")
    write("room.csv", "Workers,capacity\nann,1\nbo,2\n")
    for name in ("wide", "long"):
        command = f"solve assignment --table fit={name}.csv -o -"
        assert ccm(command).stdout == "Tasks,worker\nwash,ann\ncook,bo\n"
        assert ccm(f"{command} --table room.csv").stdout == "Tasks,worker\nwash,bo\ncook,bo\n"
    write("days.jsonl", '{"id": "a"}\n{"id": "b", "capacity": {"ann": 2, "bo": 0}}\n')
    found = rows(ccm("solve assignment days.jsonl --table fit=long.csv --rows worker").stdout)
    assert [row[::2] for row in found[1:]] == [
        ["a", "ann"],
        ["a", "bo"],
        ["b", "ann"],
        ["b", "ann"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--table Pairs,logodds=pairs.csv", "did you mean `log_odds`"),
        ("--table Pairs=pairs.csv", "pairs.csv: the set `Pairs` needs a table of 2 columns"),
        ("--table weeks.csv", "say what it fills"),
        ("--table log_odds=", "needs a file"),
        ("--table log_odds=bad.csv", "bad.csv:3: `log_odds` holds `high`, which is no number"),
        ("--table pairs.csv --table pairs.csv", "two tables fill `log_odds`"),
        ("--table pairs.csv -o pairs.csv", "would replace an input"),
        ("--table pairs.csv --rows links", "did you mean `link`"),
        ("--table pairs.csv --rename a", "as in `tokens=word`"),
        ("--common pairs.csv", "--table NAME=FILE"),
        ("total.csv", "total.csv:6: this row lacks its key `b`"),
        ("wide.csv", "2 of the columns `k`, `a`, `b` must be the keys"),
    ],
)
def test_mistakes(options, message):
    write("wide.csv", "k,a,b,log_odds\n1,x,y,2\n")
    write("total.csv", PAIRS + "Total,,-6\n")
    write("bad.csv", PAIRS.replace("1.5", "high"))
    assert message in ccm(f"solve deduplication {options}", 2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rename a=b", "`--rename` does not apply"),
        ("--table pairs.csv --rename c=d", "no `c` to rename"),
        ("--rows link --json", "`--rows` does not apply"),
        ("--top 2 -o a.csv", "a.csv holds JSON Lines"),
    ],
)
def test_options_that_do_not_apply(options, message):
    assert message in ccm(f"solve deduplication {options}").stderr


def test_a_row_for_each_instance():
    assert rows(ccm("solve tables_and_chairs weeks.csv -o -", 2).stdout) == [
        ["id", "status", "objective", "tables", "chairs", "error"],
        ["may", "optimal", "42.0", "4", "2", ""],
        ["june", "error", "", "", "", "weeks.csv:3: `hours` holds `six`, which is no integer"],
        ["july", "optimal", "16.0", "2", "0", ""],
    ]


def test_a_row_for_each_token():
    assert ccm("solve ner tokens.csv -o -").stdout == TAGGED
    assert ccm("solve ner - -o -", stdin=TOKENS).stdout == TAGGED
    assert rows(ccm("solve ner tokens.csv --rows instance").stdout)[1][-1] == '["B-X","O"]'
    ccm("solve ner tokens.csv -o out.parquet")
    assert pyarrow.parquet.read_table("out.parquet")["tag"].to_pylist() == ["B-X", "O", "O"]
    ccm("solve ner tokens.csv -o out.tsv.gz")
    for name in ("out.parquet", "out.tsv.gz"):
        assert "2 instances, 2 with gold" in ccm(f"check ner {name}").stdout


@pytest.mark.parametrize("arguments", ["ner tokens.csv", "deduplication --table pairs.csv"])
def test_a_table_can_be_resumed(arguments):
    whole = ccm(f"solve {arguments} -o -").stdout
    write("out.csv.partial", ccm(f"solve {arguments} --json").stdout.splitlines()[0] + "\n")
    ccm(f"solve {arguments} -o out.csv --resume")
    assert Path("out.csv").read_text() == whole


@pytest.mark.parametrize("command", ["check", "compile", "explain", "repl", "eval"])
def test_every_command_takes_tables(command):
    write("gold.csv", "a,b,p,link\n1,2,2.5,1\n2,3,-1,0\n")
    ccm(f"{command} deduplication --table Pairs,log_odds,link=gold.csv")
    write("gold.txt", "token|tag|emit.O|emit.B-X\nAda|B-X|0|1\n")
    ccm(f"{command} ner gold.txt --reader csv --rename token=word")


def test_check_as_json():
    found = json.loads(ccm("check tables_and_chairs weeks.csv --json", 2).stdout)
    assert (found["ok"], found["variables"], found["instances"]) == (False, 2, 2)
    assert [(error["path"], error["line"]) for error in found["errors"]] == [("weeks.csv", 3)]
    assert json.loads(ccm("check ner --json").stdout)["ok"]
    write("m.ccm", "var x: bool\nmaximize y")
    [error] = json.loads(ccm("check m.ccm --json", 2).stdout)["errors"]
    assert (error["line"], error["column"]) == (2, 10)


def test_the_limit_on_data_can_be_changed():
    assert "max_line = 20" in ccm("solve ner tokens.csv --limit max_line=20", 2).stderr


def test_tables_need_neither_pandas_nor_polars():
    script = """if True:
        import sys
        from ccm.cli import app
        def run(command):
            assert not app(command.split(), standalone_mode=False)
        run("solve deduplication --table pairs.csv -o a.csv")
        assert not {"pyarrow", "narwhals", "pandas"} & sys.modules.keys()
        class Absent:
            def find_spec(name, *_):
                if name in ("pandas", "polars"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, Absent)
        run("solve ner tokens.csv -o a.parquet")
        run("check ner a.parquet")
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_check_reports_data_with_no_sound_instance():
    write("bad.jsonl", '{"word": ["Ada"], "tag": ["B-X", "O"], "emit": 3}\n')
    assert "bad.jsonl:1" in ccm("check ner bad.jsonl", 2).output
