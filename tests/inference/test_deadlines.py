"""Time limits, hints and gaps. The limits are far from what the work takes, either way."""

import _thread
import gc
import threading
import time

import numpy as np
import pytest
from core.routes import QUEENS, in_enough_time

import ccm
from ccm.inference import progress

ROUTING = """
set T  set Q  input hours[T]: int  input cap[Q]: int
var queue[T]: Q  score fit[t in T] on queue[t]
constraint: forall q in Q: sum(hours[t] for t in T where queue[t] == q) <= cap[q]
"""
THROUGH_ARRAYS = "extern same_as  constraint: same_as(1) == 1"
FUNCTIONS = {"same_as": lambda x: x}


def routing(tickets=150, queues=12, seed=0):
    random = np.random.default_rng(seed)
    hours = random.integers(5, 60, tickets)
    fit = random.normal(size=(tickets, queues)) + hours[:, None] * random.random(queues)
    return {"fit": fit, "hours": hours, "Q": queues, "cap": [hours.sum() // queues + 3] * queues}


def assert_allowed(model, data, result):
    assert result.status in ("feasible", "optimal")
    found = model.evaluate(data, result.values)
    assert found.feasible
    assert found.objective == pytest.approx(result.objective)
    assert result.bound is None or result.bound >= result.objective - 1e-6


@pytest.mark.parametrize("more", ["", THROUGH_ARRAYS])
def test_a_hard_instance_has_an_answer_at_the_limit(more):
    model, data = ccm.parse(ROUTING + more, FUNCTIONS), routing()
    assert_allowed(model, data, in_enough_time(model, data, np.float32(0.6)))


def test_a_rule_with_too_many_groundings_for_the_limit():
    model = ccm.parse("""
        set M  var l[i, j in M where i < j]: bool  score s[i, j in M where i < j] on l[i, j]
        constraint: forall i, j, k in M where i < j < k: not (l[i, j] and l[j, k] and l[i, k])
    """)
    data = {"s": np.random.default_rng(0).normal(size=(130, 130))}
    assert_allowed(model, data, in_enough_time(model, data, 1))


@pytest.mark.parametrize("more", ["", THROUGH_ARRAYS])
def test_each_instance_of_a_batch_has_its_own_limit(more):
    model, random = ccm.parse(QUEENS + more, FUNCTIONS), np.random.default_rng(0)
    batch = [{"s": random.normal(size=(6, 6)) + 3 * random.normal(size=6)} for _ in range(60)]
    unlimited = list(model.solve_many(batch))
    assert list(model.solve_many(batch, time_limit=1000)) == unlimited
    limited = list(model.solve_many(batch, time_limit=5))
    assert [each.objective for each in limited] == [each.objective for each in unlimited]


def test_a_hard_instance_takes_no_time_from_the_others():
    model, easy = ccm.parse(ROUTING + THROUGH_ARRAYS, FUNCTIONS), routing(6, 2)
    results = list(model.solve_many([easy, easy, routing(), *[easy] * 5], time_limit=1.5))
    assert results.pop(2).objective is not None
    assert {each.status for each in results} == {"optimal"}


def test_no_links_will_do_when_grounding_takes_too_long():
    model = ccm.parse("""
        set M  var link[i, j in M where i < j]: bool  score s[i, j in M where i < j] on link[i, j]
        constraint: forall i, j, k in M where i < j < k:
            not (link[i, j] and link[j, k] and link[i, k])
    """)
    result = model.solve({"s": np.random.default_rng(0).normal(size=(170, 170))}, time_limit=0.3)
    assert result.status == "unknown" or result.objective >= 0


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", "scip", "hill_climb", "beam"])
def test_a_good_hint_is_kept(solver):
    model, data = ccm.parse(ROUTING), routing()
    known = model.solve(data, solver="hill_climb")
    result = model.solve(data, solver=solver, hint=known.values, time_limit=0.15)
    assert result.objective >= known.objective - 1e-9


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", "scip", "cbc", "cutting_plane"])
@pytest.mark.parametrize("hint", [[0] * 8, [None] * 7 + [2], [None] * 8])
def test_a_wrong_or_partial_hint_changes_no_optimum(solver, hint):
    model, data = ccm.parse(ROUTING), routing(8, 3) | {"cap": [100] * 3}
    result = model.solve(data, solver=solver, hint={"queue": hint})
    assert result.status == "optimal"
    assert result.objective == pytest.approx(model.solve(data).objective)


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", "scip"])
def test_a_gap_stops_the_search(solver):
    model, data = ccm.parse(ROUTING), routing(60, 5)
    result = model.solve(data, solver=solver, gap=0.05)
    assert_allowed(model, data, result)
    assert result.bound - result.objective <= 0.05 * abs(result.bound)


def test_a_gap_under_minimize_and_for_clusters():
    scores = np.random.default_rng(0).normal(size=(70, 70))
    model = ccm.parse("""
        set M  input s[M, M]: real  var link[i, j in M where i < j]: bool
        constraint: clusters(link)
        minimize -sum(s[i, j] * link[i, j] for i, j in M where i < j)
    """)
    result = model.solve({"s": scores}, gap=0.9)
    assert result.status == "feasible"
    assert result.bound < result.objective <= 0.1 * result.bound


@pytest.mark.parametrize(
    ("options", "mentions"),
    [
        ({"gap": -1}, "`gap`"),
        ({"gap": "1%"}, "`gap`"),
        ({"time_limit": float("nan")}, "`time_limit`"),
        ({"relax": "yes"}, "`relax`"),
        ({"hint": {"queu": []}}, "`hint` has `queu`"),
        ({"hint": [0]}, "`hint` must map"),
    ],
)
def test_wrong_options(options, mentions):
    model = ccm.parse(ROUTING)
    model.solve(routing(4, 2))
    with pytest.raises(ccm.DataError, match=mentions):
        model.solve(routing(4, 2), **options)


def test_the_objective_and_the_bound_are_reported():
    for seconds in (0.6, 2.4, 9.6):
        heard = []
        with progress.reported_to(lambda *ends, heard=heard: heard.append(ends)):
            result = ccm.parse(ROUTING).solve(routing(), time_limit=seconds)
        if has_both := any(-np.inf < objective <= bound < np.inf for objective, bound in heard):
            break
    assert has_both
    assert max(objective for objective, _ in heard) <= result.objective + 1e-6


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat", "scip", "gibbs"])
def test_ctrl_c_stops_a_solve_that_would_not_end(solver):
    model, data = ccm.parse(ROUTING), routing(1500, 30)
    gc.collect()  # Python drops an interrupt that comes while it finalises earlier tests' objects.
    threading.Timer(0.3, _thread.interrupt_main).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        model.solve(data, solver=solver)
        time.sleep(30)
    assert time.monotonic() - began < 10
