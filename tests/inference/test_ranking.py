"""The k best answers, against the cases and the judge."""

import json
import math

import judge
import numpy as np
import pytest
from judge import generator
from test_cases import EXAMPLES, RANDOM

import ccm
from ccm.ground.build import ground
from ccm.inference.ranking import best_k
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

FLAGS = "set T\nvar x[T]: bool\nscore s[i in T] on x[i]\n"


def top_k(text, data, k, **options):
    return ccm.parse(text).top_k(data, k, **options)


@pytest.mark.parametrize("case", EXAMPLES[::2] + RANDOM[::16])
def test_cases(case):
    results = top_k(case["model"], case["data"], 10)
    assert [each.objective for each in results] == pytest.approx(case.get("ranking", []), abs=1e-6)
    assert all(each.status == "optimal" for each in results)
    assert len({json.dumps(each.values) for each in results}) == len(results)


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("seed", range(8))
def test_chunks(seed, solver):
    text, instances = generator.batch(seed, 3)
    problem = ground(context_of(ccm.parse(text)), instances)
    outcomes, sign = best_k(problem, 4, solver), -1 if problem.program.minimize else 1
    for number, data in enumerate(instances):
        solutions = judge.solutions(text, data)
        found = [each for each in outcomes if each.statuses()[number] != "infeasible"]
        worth = {json.dumps(each.values): each.objective for each in solutions}
        listed = [worth.pop(json.dumps(problem.decode(each.choice)[number])) for each in found]
        assert listed == pytest.approx([each.objective for each in solutions[:4]], abs=1e-6)
        assert listed == pytest.approx([sign * each.objective[number] for each in found])


def test_a_huge_k_gives_all_answers():
    assert len(top_k(FLAGS, {"s": [0] * 7}, 10**12)) == 128


def test_given_values_hold_in_every_answer():
    results = top_k(FLAGS, {"s": [1, 2]}, 5, given={"x": [False, None]})
    assert [each["x"] for each in results] == [[False, True], [False, False]]


def test_a_long_chain_agrees_with_the_ilp():
    text = FLAGS + "score move on x[i-1], x[i] for i in T where i > 0"
    rng = np.random.default_rng(0)
    data = {"s": rng.normal(size=30), "move": rng.normal(size=(2, 2))}
    listed, solved = (top_k(text, data, 4, solver=solver) for solver in ("auto", "highs"))
    assert [each.values for each in listed] == [each.values for each in solved]


def test_running_out_of_time_is_not_the_end_of_the_list():
    problem = ground(context_of(ccm.parse(FLAGS)), [{"s": [1, 2, 3]}])
    outcomes = best_k(problem, 5, seconds=0)
    assert outcomes[-1].statuses() == ["unknown"]
    assert outcomes[-1].bound[0] >= 5 and outcomes[-1].objective[0] == -math.inf


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True, None])
def test_k_must_be_a_count(k):
    with pytest.raises(ccm.DataError, match="`k` must be"):
        top_k(FLAGS, {"s": [1]}, k)
