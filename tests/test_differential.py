"""The engine against the plain interpreter in `judge`, on generated models."""

import os

import judge
import pytest
from core import routes
from hypothesis import given, settings
from judge import generator

import ccm
from ccm.inference import batch, timing
from ccm.inference.request import Request
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

MODELS = int(os.environ.get("CCM_TEST_MODELS", "100"))
"""The run under the sanitizers takes fewer, since they slow the judge too."""


def assert_best(result, solutions):
    assert result.status == ("optimal" if solutions else "infeasible"), result.error
    if solutions:
        assert result.objective == pytest.approx(solutions[0].objective, abs=1e-6)
        (same,) = [solution for solution in solutions if solution.values == result.values]
        assert result.objective == pytest.approx(same.objective, abs=1e-9)
        assert result.violations == same.violations


@settings(max_examples=MODELS, deadline=None, derandomize=True, database=None)
@given(generator.cases())
def test_best_answer(case):
    text, data = case
    model, solutions = ccm.parse(text), judge.solutions(text, data)
    # The core's second call uses the ground template that its first call cached.
    for route in (routes.core, routes.core, routes.bound, routes.arrays, routes.lp_stages):
        assert_best(route(model, data), solutions)
    assert_best(model.solve(data, solver="highs"), solutions)


@pytest.mark.parametrize(
    ("seed", "solver"),
    [
        (100126, "cpsat"),
        (100268, "cpsat"),
        (201099, "cpsat"),
        (101041, "highs"),
        (200746, "cbc"),
        (213785, "astar"),
    ],
)
def test_models_that_once_went_wrong(seed, solver):
    text, data = generator.case(seed)
    assert_best(ccm.parse(text).solve(data, solver=solver), judge.solutions(text, data))


@pytest.mark.parametrize("seed", range(MODELS // 4))
def test_chunks_of_different_sizes(seed):
    text, instances = generator.batch(seed, 6)
    model = ccm.parse(text)
    with timing.recording() as record:
        from_core = list(model.solve_many(instances * 2))
    assert record.reasons.keys() <= {routes.RAN_LONG, routes.IN_STAGES}
    from_arrays, _ = batch.solve_chunk(context_of(model), instances, Request())
    for data, *results in zip(instances, from_core[:6], from_core[6:], from_arrays, strict=True):
        solutions = judge.solutions(text, data)
        for result in results:
            assert_best(result, solutions)


@pytest.mark.parametrize("seed", range(1000, 1000 + MODELS // 4))
def test_evaluate_agrees_on_every_assignment(seed):
    text, data = generator.case(seed)
    model = ccm.parse(text)
    for expected in judge.assignments(text, data, step=7):
        found = model.evaluate(data, expected.values)
        assert found.feasible == expected.feasible
        if found.feasible:
            assert found.objective == pytest.approx(expected.objective, abs=1e-9)
