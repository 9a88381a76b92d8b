"""`ILP`: how it prints, and that every export has the model's optimum."""

import json
from pathlib import Path

import highspy
import pulp
import pytest
from ortools.sat.python import cp_model
from scipy.optimize import milp

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

LINES = (Path(__file__).parents[1] / "cases" / "examples.jsonl").read_text("utf-8").splitlines()
LABELS = ["B-X", "B_X", "b x", "<script>", "a\nEnd", "\\ é", "语", "言", "$%^", "x" * 300, ""]
WORDS = "end st free bounds infinite nancy e1 E max name RHS obj MARKER h1 名 _ s1 subject to"
HOSTILE = (
    "set L var t[L]: L score s[i in L] on t[i] constraint bounds: alldifferent(t[i] for i in L)"
)
SIZE = len(LABELS)
HOSTILE_DATA = {"L": LABELS, "s": [[i * j % 7 / 3 for i in range(SIZE)] for j in range(SIZE)]}
MODELS = {
    "minimize with a constant": ("var n: -5..9 constraint: 2 * n >= -7 minimize 3 * n + 0.5", {}),
    "negative range": ("var n: -9..-2 maximize n - 100", {}),
    "no columns": ("maximize 2.5", {}),
    "nothing": ("", {}),
    "no objective": ("var a: bool var b: bool constraint: a", {}),
    "empty row": ("var a: bool maximize a constraint: 1 > 2", {}),
    "empty row and no columns": ("constraint: false", {}),
    "hostile labels": (HOSTILE, HOSTILE_DATA),
    "words of the formats": (
        " ".join(f"var {w}: 0..3 maximize {w} constraint {w}: 2 * {w} <= 5" for w in WORDS.split()),
        {},
    ),
} | {case["name"]: (case["model"], case["data"]) for case in map(json.loads, LINES)}

TAGGER = ccm.parse("""set Tokens
var tag[Tokens]: {O, B, I}
var n: 0..3
score emit[i in Tokens] on tag[i]
constraint inside: forall i in Tokens where i > 0: tag[i] == I -> tag[i-1] != O and n >= i
constraint short: n <= 1 penalty 2
""")
TAGGER_DATA = {"emit": [[1, 0.5, "-inf"], [0, 0, 2]]}


def by_file(ending):
    def solve(ilp, folder):
        ilp.write(path := folder / f"m.{ending}")
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("mip_rel_gap", 0.0)
        assert highs.readModel(str(path)).name != "kError"
        assert highs.getNumRow() == max(ilp.num_constraints, 1)
        names = ilp.variable_names or ["unused"]
        assert highs.getLp().col_names_ in (names, [*names, "constant"])
        assert highs.getLp().offset_ == 0
        highs.run()
        if highs.getModelStatus().name != "kInfeasible":
            return highs.getObjectiveValue(), highs.getSolution().col_value
        return None

    return solve


def by_pulp(ilp, _):
    problem = ilp.to_pulp()
    problem.solve(pulp.HiGHS(msg=False, gapRel=0))
    if problem.solverModel.getModelStatus().name == "kInfeasible":
        return None
    found = {variable.name: variable.varValue for variable in problem.variables()}
    return pulp.value(problem.objective), [found[name] for name in ilp.variable_names]


def by_cpsat(ilp, _):
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    if solver.solve(ilp.to_cpsat()) == cp_model.INFEASIBLE:
        return None
    return solver.objective_value, list(solver.response_proto.solution)


def by_scipy(ilp, _):
    result = milp(**ilp.to_scipy())
    return None if result.status == 2 else (ilp.objective(result.x), result.x)


@pytest.mark.parametrize("name", MODELS)
def test_every_export_has_the_optimum(name, tmp_path):
    text, data = MODELS[name]
    model = ccm.parse(text)
    best, ilp = model.solve(data), model.compile(data)
    for solve in (by_file("lp"), by_file("MPS"), by_pulp, by_cpsat, by_scipy):
        found = solve(ilp, tmp_path)
        assert (found is None) == (best.status == "infeasible")
        if found:
            assert found[0] == pytest.approx(best.objective, abs=1e-6)
            evaluation = model.evaluate(data, ilp.values(found[1]))
            assert evaluation.feasible
            assert evaluation.objective == pytest.approx(best.objective, abs=1e-6)


def test_printing():
    assert str(TAGGER.compile(TAGGER_DATA)) == PRINTED


PRINTED = """\
maximize
    (tag[0] == O) + 0.5 * (tag[0] == B) + 2 * (tag[1] == I) + 2 * h1 - 2

each variable takes one value
    (tag[0] == O) + (tag[0] == B) + (tag[0] == I) == 1
    (tag[1] == O) + (tag[1] == B) + (tag[1] == I) == 1

constraint inside: forall i in Tokens where i > 0: tag[i] == I -> tag[i-1] !=...  # line 5
    (tag[0] == O) + (tag[1] == I) <= 1  # i = 1
    (tag[1] == I) <= n                  # i = 1

constraint short: n <= 1 penalty 2  # line 6
    n + 2 * h1 <= 3

helpers
    h1: 1 only if n <= 1

ranges  # all others are 0 or 1
    (tag[0] == I) == 0
    n in 0..3

8 variables, 5 constraints"""


def test_given_values_are_shown():
    ilp = TAGGER.compile(TAGGER_DATA, given={"tag": ["B", None]})
    assert "(tag[0] == O) == 0" in str(ilp)
    assert "given tag\n    (tag[0] == B) >= 1" in str(ilp)


def test_a_minimum_prints_with_its_own_signs():
    ilp = ccm.parse("var n: 0..9 minimize 3 * n - 1").compile()
    assert str(ilp).startswith("minimize\n    3 * n - 1\n")
    assert repr(ilp) == "<ccm.ILP with 1 variable, 0 constraints>"


def test_helpers_avoid_the_names_of_variables():
    text = "var h1: bool var b: bool var c: bool maximize (h1 and b) + c"
    assert "hh1: 1 only if h1 and b" in str(ccm.parse(text).compile())


def test_labels_stay_text():
    ilp = ccm.parse(HOSTILE).compile(HOSTILE_DATA)
    assert "&lt;script&gt;" in ilp._repr_html_()
    assert "<script" not in ilp._repr_html_()
    assert r'"a\nEnd"' in str(ilp)
    assert r"\$\%\textasciicircum{}" in ilp.to_latex()


def test_html_shows_the_start_of_a_long_rule():
    text = "var x[0..500]: bool constraint: forall i in 1..500: x[i] -> x[i-1]"
    page = ccm.parse(text).compile()._repr_html_()
    assert "500 constraints" in page
    assert page.count("<tr>") == 51


def test_latex():
    lines = TAGGER.compile(TAGGER_DATA).to_latex().splitlines()
    assert (lines[0], lines[-1]) == (r"\begin{align*}", r"\end{align*}")
    assert r"{}[\textit{tag}_{1} = \text{I}] &\le n && \text{i = 1} \\" in lines


def test_cpsat_warns_of_scores_that_it_cannot_hold():
    ilp = ccm.parse("var a: bool var b: bool maximize 0.5 * a - 1e30 * b").compile()
    with pytest.warns(ccm.CCMWarning, match="differ too much"):
        ilp.to_cpsat()


@pytest.mark.parametrize(("name", "message"), [("m.txt", ".lp or .mps"), ("no/m.lp", "cannot")])
def test_bad_paths(name, message, tmp_path):
    with pytest.raises(ccm.CCMError, match=message):
        TAGGER.compile(TAGGER_DATA).write(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "m.lp"
    file.write_text("old")
    monkeypatch.setattr("ccm.ilp.files.wrapped", full_disk)
    with pytest.raises(ccm.CCMError, match=r"m\.lp: cannot write this file: No space"):
        TAGGER.compile(TAGGER_DATA).write(file)
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]


def test_no_name_looks_like_an_exponent():
    ilp = ccm.parse("var e9: bool var eels: bool var ent: bool").compile()
    assert ilp.variable_names == ["v_e9", "v_eels", "ent"]


@pytest.mark.parametrize("solution", [None, [1, 0], "abc"])
def test_bad_solutions(solution):
    with pytest.raises(ccm.DataError, match="one for each variable"):
        TAGGER.compile(TAGGER_DATA).objective(solution)
