"""The conformance cases, which an independent interpreter solved by enumeration."""

import functools
import json
import random
from pathlib import Path

import pytest

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")


def cases(name):
    lines = (Path(__file__).parent / "cases" / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)]


EXAMPLES, RANDOM = cases("examples"), cases("random")
parsed = functools.cache(ccm.parse)


def check(case, solver):
    model = parsed(case["model"])
    result = model.solve(case["data"], solver=solver)
    assert result.status == case["status"]
    if result.status == "optimal":
        assert result.objective == pytest.approx(case["objective"], abs=1e-6)
        assert result.values == (case.get("values") or result.values)
        evaluation = model.evaluate(case["data"], result.values)
        assert evaluation.feasible
        assert evaluation.objective == pytest.approx(result.objective, abs=1e-9)


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("case", EXAMPLES + RANDOM)
def test_optimum(case, solver):
    check(case, solver)


@pytest.mark.parametrize("solver", ["cpsat", "scip", "cbc"])
@pytest.mark.parametrize("case", EXAMPLES + random.Random(0).sample(RANDOM, 50))
def test_optimum_on_other_back_ends(case, solver):
    check(case, solver)


@pytest.mark.parametrize("case", cases("errors"))
def test_error(case):
    with pytest.raises(getattr(ccm, case["error"])) as caught:
        model = ccm.parse(case["model"])
        if case["data"] is not None:
            model.solve(case["data"])
    assert caught.value.line == (case["line"] or caught.value.line)
    assert all(word in caught.value.message for word in case["mentions"])
