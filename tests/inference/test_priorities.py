"""Penalties per unit, priorities and `relax`, against the judge and on small examples."""

import math

import judge
import numpy as np
import pytest
from judge import generator
from scipy.optimize import milp
from scipy.special import logsumexp

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

SOFT_SEEDS = [16 * k + remainder for k in range(6) for remainder in generator.WITH_SOFTNESS]
SHIFTS = """
set People
set Shift = {off, day, night}
input wanted: int = 2
var shift[People]: Shift
score wish[p in People] on shift[p]
constraint nights: count(shift[p] == night for p in People) >= wanted {nights}
constraint days: count(shift[p] == day for p in People) >= 2 {days}
"""
WISHES = {"wish": [[9e6, 1, 0], [9e6, 2, 0], [9e6, 0, 0.5]]}


def shifts(nights="", days=""):
    return ccm.parse(SHIFTS.replace("{nights}", nights).replace("{days}", days))


def assert_among_the_best(result, solutions):
    assert result.objective == pytest.approx(solutions[0].objective, abs=1e-6)
    (same,) = [each for each in solutions if each.values == result.values]
    assert result.violations == same.violations


@pytest.mark.parametrize("seed", SOFT_SEEDS)
def test_every_query_ranges_over_what_the_priorities_leave(seed):
    text, data = generator.case(seed)
    model, solutions = ccm.parse(text), judge.solutions(text, data)
    objectives = [each.objective for each in solutions]
    assert [each.objective for each in model.top_k(data, 5)] == pytest.approx(objectives[:5])
    sign = -1 if "minimize" in text else 1
    log_z = logsumexp(sign * np.array(objectives)) if solutions else -math.inf
    assert model.marginals(data).log_z == pytest.approx(log_z)
    ilp = model.compile(data)
    found = milp(**ilp.to_scipy())
    assert found.success == bool(solutions)
    if solutions:
        assert ilp.objective(found.x) == pytest.approx(objectives[0], abs=1e-5)
        for solver in ("auto", "cpsat", "exhaustive"):
            assert_among_the_best(model.solve(data, solver=solver), solutions)
        assert model.explain(data).result.status == "optimal"


@pytest.mark.parametrize("seed", range(20))
def test_relax_breaks_the_fewest_groundings(seed):
    text, data = generator.overconstrained(seed)
    model, solutions = ccm.parse(text), judge.solutions(text, data, relax=True)
    status = "infeasible"
    if solutions:
        status = "relaxed" if solutions[0].costs[math.inf] else "optimal"
    results = [model.solve(data, relax=True), model.solve(data, solver="highs", relax=True)]
    for result in [*results, *model.solve_many([data] * 3, relax=True)]:
        assert result.status == status
        if solutions:
            assert_among_the_best(result, solutions)


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", "scip", "cbc", "dp", "astar"])
def test_no_score_outweighs_a_priority(solver):
    result = shifts("priority 2", "priority 1").solve(WISHES, solver=solver)
    assert (result.status, result.objective) == ("optimal", 9e6 + 0.5)
    assert result.violations == {"days": 1}
    nearly = shifts("priority 2", "penalty 1 per unit priority 1").solve(WISHES, solver=solver)
    assert nearly["shift"] == ["night", "day", "night"]
    assert (nearly.objective, nearly.violations) == (2.5, {"days": 1})


def test_a_penalty_per_unit_follows_the_distance():
    model = ccm.parse("var load: 0..50  constraint full: load <= 40 penalty 5 per unit")
    assert model.evaluate({}, {"load": 43}) == ccm.Evaluation(-15, True, {"full": 1})
    assert model.evaluate({}, {"load": 40}) == ccm.Evaluation(0, True, {})
    (paid,) = model.explain(given={"load": 43}).penalties
    assert paid.cost == 15


def test_evaluate_counts_a_priority_but_does_not_charge_it():
    found = shifts("priority 2", "priority 1").evaluate(WISHES, {"shift": ["day"] * 3})
    assert found == ccm.Evaluation(3, True, {"nights": 1})


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sign", ["<=", ">=", "=="])
def test_soft_capacities_are_a_flow(seed, sign):
    random = np.random.default_rng(seed)
    model = ccm.parse(f"""
        set T  set Q  input cap[Q]: int  input fine[Q]: real
        var queue[T]: Q  score fit[t in T] on queue[t]
        constraint: forall q in Q: count(queue[t] == q for t in T) {sign} cap[q]
            penalty fine[q] per unit
        constraint: count(queue[t] == 0 for t in T) <= 5
    """)
    data = {"fit": random.normal(size=(14, 4)), "cap": random.integers(-1, 8, 4), "Q": 4}
    data["fine"] = random.random(4) * 2
    result = model.solve(data)
    assert result.method in ("flow", "argmax")
    assert result.objective == pytest.approx(model.solve(data, solver="highs").objective)


def test_relax_in_every_query():
    model = shifts()
    assert model.solve(WISHES).status == "infeasible"
    best = model.solve(WISHES, relax=True)
    assert (best.status, best.objective, best.violations) == ("relaxed", 9e6 + 3, {"nights": 1})
    assert best.to_dict()["status"] == "relaxed"
    ranked = model.top_k(WISHES, 2, relax=True)
    assert [(each.status, each.objective) for each in ranked] == [
        ("relaxed", 9e6 + 3),
        ("relaxed", 9e6 + 2),
    ]
    assert model.marginals(WISHES, relax=True).to_dict()["status"] == "relaxed"
    ilp = model.compile(WISHES, relax=True)
    assert ilp.objective(milp(**ilp.to_scipy()).x) == 9e6 + 3
    explanation = model.explain(WISHES, relax=True)
    assert [rule.name for rule in explanation.broken] == ["nights"]
    assert "Not all rules can be kept" in str(explanation)
    assert "Not all rules can be kept" in explanation._repr_html_()


def test_relax_leaves_a_feasible_instance_alone():
    data = WISHES | {"wanted": 1}
    assert shifts().solve(data, relax=True) == shifts().solve(data)
    assert not shifts().marginals(data, relax=True).relaxed


def test_what_is_never_relaxed():
    model = ccm.parse("""
        set W = 1..2  var head[W]: 0..2  score arc[m in W] on head[m]
        constraint: tree(head)
        constraint: forall m in W: head[m] != 0
    """)
    scores = {"arc": [[0, 0, 1], [0, 2, 0]]}
    result = model.solve(scores, relax=True)
    assert (result["head"], result.violations) == ([0, 1], {"line 4": 1})
    assert model.solve(scores, given={"head": [2, 1]}, relax=True).status == "infeasible"
    assert model.solve({"arc": [["-inf", 0, 1], ["-inf", 2, 0]]}, relax=True).status == "infeasible"


def test_why_not_shows_what_a_better_objective_breaks():
    answer = shifts("priority 2", "priority 1").why_not(
        WISHES, "forall p in People: shift[p] == off"
    )
    assert answer.cost == pytest.approx(-18e6 + 0.5)
    assert [rule.name for rule in answer.broken] == ["nights", "days"]


def test_independent_conflicts_stay_apart():
    """One limit over them all would tie 600 variables together, and marginals would be sampled."""
    model = ccm.parse("""
        set I = 1..300  var a[I]: bool  var b[I]: bool
        constraint: forall i in I: not (a[i] and b[i])
        constraint: forall i in I: a[i] priority 1
        constraint: forall i in I: b[i] priority 1
    """)
    found = model.marginals()
    assert found.exact
    assert found.log_z == pytest.approx(300 * math.log(2))


@pytest.mark.parametrize("method", ["local", "perceptron", "ssvm", "crf"])
def test_training_learns_a_penalty_per_unit_under_a_priority(method):
    model = ccm.parse("""
        set T  input word[T]: str  var on[T]: bool
        score s[i in T] on on[i] learn from word[i]
        constraint few: count(on[i] for i in T) <= 1 penalty learned per unit
        constraint some: exists i in T: on[i] priority 1
    """)
    examples = [
        {"word": ["a", "b", "c"], "on": [True, False, False]},
        {"word": ["c", "b", "a"], "on": [False, False, True]},
        {"word": ["c", "b"], "on": [False, True]},
    ] * 3
    trained = model.fit(examples, method=method)
    assert trained.solve({"word": ["c", "c", "b"]})["on"] == [False, False, True]
    assert sum(trained.solve({"word": ["c"]})["on"]) == 1


def test_training_skips_gold_that_the_priorities_do_not_leave():
    model = ccm.parse("""
        input word: str  var on: bool  score s on on learn from word
        constraint always: on priority 1
    """)
    with pytest.warns(ccm.CCMWarning, match="always"):
        model.fit([{"word": "a", "on": True}, {"word": "b", "on": False}], method="perceptron")


@pytest.mark.parametrize(
    ("rule", "mentions"),
    [
        ("n < 3 penalty 1 per unit", "one comparison"),
        ("n <= 3 or n >= 5 penalty 1 per unit", "one comparison"),
        ("1 <= n <= 3 penalty 1 per unit", "one comparison"),
        ("x == a penalty 1 per unit", "one comparison"),
        ("n <= 3 per unit", "per"),
        ("n <= 3 priority 1.5", "integer"),
        ("n <= 3 priority n", "integer"),
        ("n <= 3 penalty -1 priority 1", "negative"),
        ("tree(h) priority 1", "only as a hard"),
    ],
)
def test_wrong_softness(rule, mentions):
    with pytest.raises(ccm.ModelError, match=mentions):
        ccm.parse(f"var n: 0..9  var x: {{a, b}}  var h[1..2]: 0..2  constraint: {rule}")


def test_a_negative_cost_in_the_data():
    model = ccm.parse("input c: real  var a: bool  constraint: a penalty c priority 1")
    with pytest.raises(ccm.DataError, match="cannot be negative"):
        model.solve({"c": -1})


def test_the_new_words_stay_free():
    model = ccm.parse("""
        input priority: int  input per: int  var unit: 0..9  maximize unit
        constraint priority: unit <= priority penalty per per unit priority 1
    """)
    assert model.solve({"priority": 4, "per": 2})["unit"] == 4
