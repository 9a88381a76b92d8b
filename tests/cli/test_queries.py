"""`ccm solve` beyond the best answer."""

import json

import pytest
from typer.testing import CliRunner

from ccm.cli import app


@pytest.fixture
def solve(tmp_path):
    model, data = tmp_path / "m.ccm", tmp_path / "d.jsonl"
    model.write_text("input n: int var x: 0..2 maximize x constraint: x < n")
    data.write_text('{"id": "a", "n": 2}\n{"n": 0}\n{"n": "two"}\n')

    def run(*options):
        done = CliRunner().invoke(app, ["solve", str(model), str(data), *options])
        lines = done.stdout.splitlines() if "--json" in options else []
        return done, list(map(json.loads, lines))

    return run


def test_top_gives_a_line_for_each_answer(solve):
    done, lines = solve("--top", "5", "--json")
    assert [(line.get("rank"), line["status"]) for line in lines] == [
        (1, "optimal"),
        (2, "optimal"),
        (None, "infeasible"),
        (None, "error"),
    ]
    assert [line["values"]["x"] for line in lines[:2]] == [1, 0]
    assert done.exit_code == 2 and "d.jsonl:3" in lines[3]["error"]


@pytest.mark.parametrize("options", [(), ("--top", "1"), ("--jobs", "2"), ("--solver", "highs")])
def test_a_relaxed_answer_is_an_answer(solve, tmp_path, options):
    (tmp_path / "d.jsonl").write_text('{"n": 2}\n{"n": 0}\n')
    done, lines = solve("--relax", "--json", *options)
    found = [(line["status"], line["values"]["x"], line["violations"]) for line in lines]
    assert found == [("optimal", 1, {}), ("relaxed", 2, {"line 1": 1})]
    assert (done.exit_code, solve(*options)[0].exit_code) == (0, 1)


def test_a_wrong_hint_does_no_harm(solve):
    assert solve("--json", "--hint", '{"x": 2}', "--gap", "0")[1] == solve("--json")[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--hint", "{"), "--hint"),
        (("--hint", '{"y": 1}'), "`y`"),
        (("--gap", "-1"), "gap"),
        (("--gap", "0.1", "--top", "2"), "--gap"),
    ],
)
def test_a_faulty_hint_or_gap(solve, options, cause):
    done, _ = solve(*options)
    assert done.exit_code == 2 and cause in done.stderr


def test_marginals(solve):
    _, lines = solve("--marginals", "--json")
    assert lines[0]["marginals"]["x"] == pytest.approx([0.2689, 0.7311, 0], abs=1e-4)
    assert "0.731" in solve("--marginals")[0].stdout


def test_stats_name_the_method_and_the_stages(solve):
    done, lines = solve("--stats", "--json")
    assert lines[0]["method"] == "argmax"
    assert "settled by" in done.stderr and "core" in done.stderr


def test_options_that_clash_are_refused(solve):
    done, _ = solve("--top", "2", "--marginals")
    assert done.exit_code == 2 and "--top" in done.stderr


def test_a_local_dask_scheduler(solve):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with distributed.LocalCluster(dashboard_address=None, **options) as cluster:
        _, lines = solve("--json", "--scheduler", cluster.scheduler_address)
    assert [line["status"] for line in lines] == ["optimal", "infeasible", "error"]


@pytest.mark.parametrize("query", [["--top", "2"], ["--marginals"]])
def test_a_query_names_its_instances_and_shows_conflicts(solve, query):
    shown = solve(*query)[0].stdout
    assert shown.startswith("id a: ") and "line 2: infeasible" in shown
    assert "x < n" in shown and "x < n" in solve(*query, "--json")[0].stderr


def test_the_page_does_not_replace_the_results(solve, tmp_path):
    done, _ = solve("-o", str(tmp_path / "out"), "--html", f"{tmp_path}/./out")
    assert done.exit_code == 2 and "same file" in done.stderr


@pytest.mark.parametrize(("command", "option"), [("solve", "-o"), ("explain", "--html")])
def test_an_output_does_not_replace_an_import(tmp_path, command, option):
    model, rules = tmp_path / "m.ccm", tmp_path / "rules.ccm"
    model.write_text('import "rules.ccm"')
    rules.write_text("var a: bool")
    done = CliRunner().invoke(app, [command, str(model), option, str(rules)])
    assert done.exit_code == 2 and rules.read_text() == "var a: bool"
