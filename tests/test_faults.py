"""Small inputs that once went wrong in solving, each with its right value."""

import enum
import itertools
import math
import multiprocessing
import shutil
import subprocess
import tracemalloc
import warnings

import highspy
import judge
import numpy as np
import pytest
from judge.generator import magnitudes

import ccm

TWO_OF = "set I  var x[I]: bool  score s[i in I] on x[i]  constraint: count(x[i] for i in I) >= 2"


@pytest.mark.filterwarnings("ignore::ccm.CCMWarning")
@pytest.mark.parametrize("seed", range(30))
def test_rows_with_many_digits(seed):
    text, data = magnitudes.case(seed)
    model, solutions = ccm.parse(text), judge.solutions(text, data)
    for solver in ("auto", "highs", "scip", "cbc", "cpsat"):
        result = model.solve(data, solver=solver)
        assert result.status == ("optimal" if solutions else "infeasible")
        assert not solutions or result.objective == pytest.approx(solutions[0].objective, abs=1e-6)


def test_the_ninth_digit_of_a_value():
    model = ccm.parse("""
        var n: 123456700..123456799  var b: bool
        constraint: n <= 123456741 + b
        maximize n - 2 * b
    """)
    result = model.solve(solver="cbc")
    assert (result.status, result.objective, result.method) == ("optimal", 123456741, "cbc")


def test_a_verdict_that_nothing_confirms_is_not_claimed(monkeypatch):
    from ccm.ilp.solvers import cpsat
    from ccm.ilp.solvers.answer import Answer

    monkeypatch.setattr(cpsat, "solve", lambda *_: Answer("unknown"))
    model = ccm.parse("""
        set I  input w[I]: int  var x[I]: bool  maximize count(x[i] for i in I)
        constraint: sum(w[i] * x[i] for i in I) <= 200000003
    """)
    result = model.solve({"w": [100000001, 100000003, 100000002]}, solver="highs")
    assert result.status in ("feasible", "unknown")


@pytest.mark.parametrize(
    "rule",
    [
        "alldifferent(m[i] for i in A)",
        "forall i, j in A where i < j: m[i] != m[j]",
        "forall b in B: count(m[i] == b for i in A) <= 1",
    ],
)
def test_marginals_of_a_permutation(rule):
    scores = np.random.default_rng(0).normal(size=(13, 13))
    model = ccm.parse(f"set A  set B  var m[A]: B  score s[i in A] on m[i]  constraint: {rule}")
    found = model.marginals({"s": scores, "B": 13})

    def permanent(matrix):
        """Ryser's formula."""
        subsets = np.array(list(itertools.product((0, 1), repeat=len(matrix))))
        signs = (-1.0) ** (len(matrix) - subsets.sum(axis=1))
        return signs @ (subsets @ matrix.T).prod(axis=1)

    weights = np.exp(scores)
    assert found.exact
    assert found.log_z == pytest.approx(math.log(permanent(weights)))
    share = weights[0, 0] * permanent(weights[1:, 1:]) / permanent(weights)
    assert found["m"][0, 0] == pytest.approx(share)


@pytest.mark.parametrize(
    ("variables", "values", "sign"), [(7, 4, "<="), (4, 9, "<="), (7, 4, "==")]
)
def test_marginals_of_a_partial_matching(variables, values, sign):
    scores = np.random.default_rng(1).normal(size=(variables, values))
    scores[0, 1] = -math.inf
    found = ccm.parse(f"""
        set A  set B  var m[A]: B  score s[i in A] on m[i]
        constraint: forall b in B where b > 0: count(m[i] == b for i in A) {sign} 1
    """).marginals({"s": scores, "B": values})
    every = np.array(list(itertools.product(range(values), repeat=variables)))
    counts = (every[:, :, None] == np.arange(1, values)).sum(axis=1)
    allowed = every[((counts == 1) | (counts == 0) & (sign == "<=")).all(axis=1)]
    weights = np.exp(scores[np.arange(variables), allowed].sum(axis=1))
    expected = np.einsum("k,kab->ab", weights, allowed[:, :, None] == np.arange(values))
    assert found["m"] == pytest.approx(expected / weights.sum())


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(
    ("text", "scores"),
    [
        (TWO_OF, [1e308, 1e308]),
        (TWO_OF, [-1.7e308, -1.7e308]),
        (TWO_OF.replace("on x[i]", "on x[i] with weight = 1e200"), [1e200, 1]),
        (TWO_OF + "  maximize 1e308 * x[0] + 1e308 * x[1]", [1, 1]),
    ],
)
def test_scores_that_overflow(text, scores, solver):
    with pytest.raises(ccm.DataError, match="more than a float can hold"):
        ccm.parse(text).solve({"s": scores}, solver=solver)


@pytest.mark.parametrize("options", [{}, {"time_limit": 1}, {"solver": "highs"}])
@pytest.mark.parametrize("table", [[[1.0, 2.0]], np.ones((1, 2))])
def test_a_short_table_is_refused_before_its_set_is_made(options, table):
    model = ccm.parse("set T  var y[T]: {a, b}  score s[t in T] on y[t]")
    tracemalloc.start()
    with pytest.raises(ccm.DataError, match="`s` has 1 entry, but `T` has 5,000,000 members"):
        model.solve({"T": 5_000_000, "s": table}, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


@pytest.mark.parametrize("solver", ["lp", "dual", "hill_climb"])
def test_local_search_on_a_thousand_tickets(solver):
    random = np.random.default_rng(0)
    result = ccm.parse("""
        set T  set Q = 1..20  input hours[T]: int  var queue[T]: Q  score fit[t in T] on queue[t]
        constraint: forall q in Q: sum(hours[t] for t in T where queue[t] == q) <= 220
    """).solve(
        {"fit": random.normal(size=(1000, 20)), "hours": random.integers(1, 8, 1000)}, solver=solver
    )
    assert result.objective > 0.99 * result.bound


def test_members_of_enums():
    label = enum.Enum("Label", {"A": "a", "B": "b"}, type=str)
    plain = enum.Enum("Plain", {"ONE": 1})
    model = ccm.parse("set S  var x: S  var n: 0..2  score s on x")
    data = {"S": list(label), "s": {label.A: 1, label.B: 0}}
    for solver in ("auto", "highs"):
        result = model.solve(data, given={"x": label.B, "n": plain.ONE}, solver=solver)
        assert result.values == {"x": "b", "n": 1}


def statuses_with_jobs(solver):
    results = ccm.parse(TWO_OF).solve_many([{"s": [-1, 2, 3]}] * 3, jobs=2, solver=solver)
    return [each.status for each in results]


def test_jobs_inside_a_worker_of_a_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(statuses_with_jobs, ["auto", "highs"]) == [["optimal"] * 3] * 2


def test_a_warning_of_workers_reaches_the_caller_once(capfd):
    batch = [{"s": [0.2, 0.3, 0.4]}] * 8
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        list(ccm.parse(TWO_OF).solve_many(batch, jobs=2, solver="highs"))
    assert [each.category for each in heard] == [ccm.CCMWarning]
    assert "between 0 and 1" not in capfd.readouterr().err


@pytest.mark.parametrize("solver", ["lp", "highs", "pulp:HiGHS"])
def test_the_user_may_run_highs_with_more_threads(solver):
    for _ in range(2):
        assert ccm.parse(TWO_OF).solve({"s": [-1, -2, 3]}, solver=solver).status == "optimal"
        own = highspy.Highs()
        own.setOptionValue("output_flag", False)
        own.setOptionValue("threads", 4)
        assert own.maximize(own.addVariable(0, 1)).name == "kOk"
    highspy.Highs.resetGlobalScheduler(True)


@pytest.mark.parametrize("test", ["action != none", "none == action", "action in {refund, none}"])
def test_comparing_with_none_warns(test):
    head = 'set A = {refund, "none"}  var action: A'
    with pytest.warns(ccm.CCMWarning, match='can never be `none`; for its label, write "none"'):
        ccm.parse(f"{head}  constraint: {test}")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ccm.parse(f"{head} outside none  constraint: {test}")


@pytest.mark.parametrize("ending", ["lp", "mps"])
def test_files_need_no_constant_and_have_a_row(tmp_path, ending):
    ccm.parse("var n: 1..4  minimize n + 1.5").compile().write(path := tmp_path / f"m.{ending}")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(path))
    highs.run()
    assert (highs.getLp().offset_, highs.getNumRow(), highs.getObjectiveValue()) == (0, 1, 2.5)
    if shutil.which("glpsol"):
        form, report = "--lp" if ending == "lp" else "--freemps", tmp_path / "report"
        subprocess.run(["glpsol", form, path, "-o", report], check=True, capture_output=True)
        assert "obj = 2.5" in report.read_text()
