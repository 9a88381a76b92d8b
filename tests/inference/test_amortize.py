"""An answer is reused only where it is provably best."""

from concurrent.futures import ThreadPoolExecutor

import judge
import numpy as np
import pytest
from judge import generator

import ccm
from ccm.ground.build import ground
from ccm.inference import pipeline
from ccm.inference.amortize import Memory
from ccm.inference.batch import results_of
from ccm.inference.outcome import Outcome
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

PICK = """
set T
input most: int = 1
var x[T]: bool
score s[i in T] on x[i]
constraint: count(x[i] for i in T) <= most
"""


def solve(memory, model, *instances, given=None):
    problem = ground(context_of(model), instances, given)
    outcome = Outcome(problem)
    keys = memory.recall(problem, outcome)
    pipeline.solve(problem, outcome=outcome)
    memory.remember(problem, outcome, keys)
    return results_of(context_of(model), problem, outcome, instances)


@pytest.mark.parametrize(
    ("second", "is_reused"),
    [
        ({"s": [3, 2, -1]}, True),
        ({"s": [4, 1, -2]}, True),
        ({"s": [0.3, 0.15, -0.2]}, True),
        ({"s": [3, 3.5, -1]}, False),
        ({"s": [3, 2, -1], "most": 2}, False),
        ({"s": ["-inf", 2, -1]}, False),
    ],
)
def test_the_condition(second, is_reused):
    memory, model = Memory(), ccm.parse(PICK)
    solve(memory, model, {"s": [1]}, {"s": [3, 2, -1]})
    (result,) = solve(memory, model, second)
    assert (result.method == "amortized") == is_reused
    assert (result.status, result.values) == ("optimal", model.solve(second).values)


def test_gains_are_not_scaled_beside_other_terms():
    memory, model = Memory(), ccm.parse(PICK + "constraint: x[0] -> x[1] penalty 1")
    solve(memory, model, {"s": [4, 2]})
    results = solve(memory, model, {"s": [0.4, 0.2]}, {"s": [5, 2]})
    assert [each["x"] for each in results] == [[False, True], [True, False]]
    assert results[1].method == "amortized"


def test_data_inside_a_rule_counts():
    text = "set T\ninput ok[T]: bool\nvar k: T\nvar b: bool\nscore s on k\nconstraint: ok[k] or b"
    memory, model = Memory(), ccm.parse(text + " and k == 0")
    solve(memory, model, {"ok": [True, True, False], "s": [1, 2, 3]})
    assert solve(memory, model, {"ok": [True, True, True], "s": [1, 2, 3]})[0]["k"] == 2


def test_given_values_count():
    memory, model = Memory(), ccm.parse(PICK)
    solve(memory, model, {"s": [3, 2]}, given=[{"x": [False, None]}])
    assert solve(memory, model, {"s": [3, 2]})[0]["x"] == [True, False]


@pytest.mark.parametrize("seed", range(10))
def test_generated_models(seed):
    text, instances = generator.batch(seed, 8)
    memory, model = Memory(), ccm.parse(text)
    solve(memory, model, *instances[:5])
    for data, result in zip(instances[::-1], solve(memory, model, *instances[::-1])):
        solutions = judge.solutions(text, data)
        assert result.objective == (pytest.approx(solutions[0].objective) if solutions else None)


def test_threads_share_a_bounded_memory():
    memory, model = Memory(cells=300), ccm.parse(PICK)
    rng = np.random.default_rng(0)
    instances = [{"s": rng.random(2 + k % 3)} for k in range(45)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda data: solve(memory, model, data)[0], instances))
    assert [each.objective for each in results] == [data["s"].max() for data in instances]
    assert sum(each.cells for each in memory._answers.values()) <= 300
