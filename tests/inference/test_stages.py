"""Pipelines, against the judge and on small examples."""

import json
import math
import random
from dataclasses import replace

import judge
import pytest
from judge import generator
from judge.instance import Instance
from typer.testing import CliRunner

import ccm
from ccm import library
from ccm.cli import app
from ccm.inference.stages import mentions

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

DOLE = next(ccm.read(library.example_path("entity_relation")))
THREE = """
var a: 0..2  var b: 0..2  var c: 0..2
maximize a + 2 * b + 4 * c
constraint: a + b + c <= 3
"""


def early_gain(text, data, later):
    """What an assignment is worth to the statements that mention none of the `later` variables."""
    early = Instance(text, data)
    program = early.program
    gone = [t.name for t in (*program.scores, *program.mesos) if mentions(t, later)]
    early.program = replace(
        program,
        declarations={n: d for n, d in program.declarations.items() if n not in gone},
        constraints=tuple(rule for rule in program.constraints if not mentions(rule, later)),
        terms=tuple(term for term in program.terms if not mentions(term, later)),
    )
    solved = map(early.solution, early.assignments())
    return {json.dumps(each.values): each.objective * (-1) ** program.minimize for each in solved}


def staged_cases(make, seeds):
    """The small ones with several variables, and no `maximize` that mentions two of them."""
    for seed in seeds:
        text, data = make(seed)
        instance = Instance(text, data)
        names = [variable.name for variable in instance.program.variables]
        random.Random(seed).shuffle(names)
        counts = [sum(mentions(term, [n]) for n in names) for term in instance.program.terms]
        size = math.prod(map(len, instance.cells().values()))
        if len(names) > 1 and max(counts, default=0) < 2 and size <= 150:
            yield text, data, names


@pytest.mark.parametrize(
    ("make", "seeds", "relax"),
    [(generator.case, range(24), False), (generator.overconstrained, (5, 7, 19), True)],
)
def test_each_stage_is_the_best_that_the_earlier_ones_leave(make, seeds, relax):
    worse = 0
    for text, data, names in staged_cases(make, seeds):
        model, left = ccm.parse(text), judge.solutions(text, data, relax=relax)
        results = [model.solve(data, stages=names, relax=relax)]
        results += model.solve_many([data] * 3, stages=names, relax=relax)
        if not left:
            assert {result.status for result in results} == {"infeasible"}, text
            continue
        gains = [early_gain(text, data, names[k + 1 :]) for k in range(len(names))]
        for result in results:
            own, sign = left, -1 if "minimize" in text else 1
            for name, gain in zip(names, gains):
                best = max(gain[json.dumps(each.values)] for each in own)
                assert gain[json.dumps(result.values)] == pytest.approx(best, abs=1e-6), text
                own = [each for each in own if each.values[name] == result[name]]
            [same] = own
            assert (result.objective, result.violations) == (
                pytest.approx(same.objective),
                same.violations,
            )
            assert sign * result.bound >= sign * left[0].objective - 1e-6, text
            is_best = result.objective == pytest.approx(left[0].objective, abs=1e-6)
            assert is_best or result.status != "optimal", text
            worse += not is_best
    assert worse


def test_an_error_in_the_first_stage_spreads():
    model = ccm.load("entity_relation")
    joint, first = model.solve(DOLE), model.solve(DOLE, stages=["ent", "rel"])
    assert (first["ent"]["N.C."], first["rel"]["Elizabeth"]["N.C."]) == ("person", "irrelevant")
    assert (first.status, first.method) == ("feasible", "stages")
    assert first.objective < joint.objective <= first.bound


def test_a_stage_leaves_the_later_ones_an_answer():
    """Alone, the best relations make Elizabeth both a place of birth and a person."""
    result = ccm.load("entity_relation").solve(DOLE, stages="rel,ent")
    assert result["rel"]["Dole"]["Elizabeth"] == "spouse_of"
    forbidding = ccm.parse("var a: bool  var b: bool  maximize a  score both on a, b")
    data = {"both": [[0, 1], ["-inf", "-inf"]]}
    assert forbidding.solve(data, stages="a").values == {"a": False, "b": True}


@pytest.mark.parametrize(
    ("stages", "values", "status"),
    [
        (["a", "b", "c"], [2, 1, 0], "feasible"),
        ("a", [2, 0, 1], "feasible"),
        ("a+c, b", [1, 0, 2], "feasible"),
        ([["a", "c"], "b"], [1, 0, 2], "feasible"),
        ("a+b+c", [0, 1, 2], "optimal"),
    ],
)
def test_the_forms_of_stages(stages, values, status):
    model = ccm.parse(THREE)
    model.solve()  # After this, a plain call goes straight to the core.
    result = model.solve(stages=stages)
    assert (list(result.values.values()), result.status) == (values, status)


def test_it_is_optimal_where_no_stage_gives_anything_up():
    assert ccm.parse(THREE).without("line 4").solve(stages="a,b,c").status == "optimal"


@pytest.mark.parametrize(
    "options", [{"solver": "highs"}, {"time_limit": 30}, {"hint": {"a": 0, "b": 1, "c": 2}}]
)
def test_other_options_leave_the_answer_alone(options):
    assert ccm.parse(THREE).solve(stages="a,b", **options).values == {"a": 2, "b": 1, "c": 0}


def test_given_values_and_arrays():
    model = ccm.parse(f"input most: int {THREE.replace('<= 3', '<= most')}")
    assert model.solve({"most": 3}, given={"c": 2}, stages="a,b").values == {"a": 1, "b": 0, "c": 2}
    out = model.solve_arrays({"most": [3, -1, 6]}, stages="a,b")
    assert out["b"].tolist() == [1, -1, 2]
    assert out.status.tolist() == ["feasible", "infeasible", "optimal"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stages": "a,d"}, "`d`, which is no variable"),
        ({"stages": "a,b+a"}, "`a` twice"),
        ({"stages": "a,,b"}, "empty place"),
        ({"stages": []}, "empty place"),
        ({"stages": {"a", "b"}}, "list of variables in order"),
        ({"stages": [["a", 2]]}, "names of variables"),
        ({"stages": "a", "amortize": True}, "does not go with"),
    ],
)
def test_faulty_stages(options, message):
    with pytest.raises(ccm.DataError, match=message):
        ccm.parse(THREE).solve(**options)


def test_the_commands(tmp_path):
    def run(*line):
        return CliRunner().invoke(app, line, catch_exceptions=False)

    solved = json.loads(run("solve", "entity_relation", "--stages", "ent", "--json").stdout)
    assert (solved["status"], solved["values"]["ent"]["N.C."]) == ("feasible", "person")
    assert run("solve", "entity_relation", "--stages", "ent", "--top", "2").exit_code == 2
    gold = DOLE | ccm.load("entity_relation").solve(DOLE).values
    (path := tmp_path / "gold.json").write_text(json.dumps(gold))
    shown = run("eval", "entity_relation", str(path), "--stages", "ent,rel").stdout
    rows = [line.split() for line in shown.splitlines()]
    assert ["metric", "unconstrained", "constrained", "pipeline"] in rows
    assert ["ent", "accuracy", "66.67", "100.00", "66.67"] in rows
    report = ccm.measure("entity_relation", [gold], stages="rel")
    assert report.metrics["ent"]["accuracy"]["pipeline"] == 1
    expected = {"unconstrained": 2, "constrained": 0, "pipeline": 0, "gold": 0}
    assert report.violations["birthplace"] == expected
