"""`penalty learned or NUMBER`: what a learned penalty is until training or the data gives one."""

import math

import judge
import pytest

import ccm


def model(penalty):
    return ccm.parse(f"var x: bool maximize 3 * x constraint off: not x penalty {penalty}")


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(("default", "objective"), [("1", 2), ("-0.5", 3.5), ("inf", 0)])
def test_the_data_overrides_the_default(default, objective, solver):
    results = model(f"learned or {default}").solve_many([{}, {"off": 2}], solver=solver)
    assert [result.objective for result in results] == pytest.approx([objective, 1])


def test_it_is_hard_until_it_is_trained(tmp_path):
    untrained = model("learned or inf")
    assert not untrained.evaluate({}, {"x": True}).feasible
    assert untrained.solve({}, given={"x": True}).status == "infeasible"
    untrained.fit([{"x": True}, *[{"x": False}] * 3]).save(tmp_path / "m.ccmz")
    assert ccm.load(tmp_path / "m.ccmz").solve({}).objective == pytest.approx(3 - math.log(2))


@pytest.mark.parametrize("penalty", ["or x", 'or "a"', "or -inf", "or 1 or 2", "xor 1"])
def test_the_default_is_one_number(penalty):
    with pytest.raises(ccm.ModelError, match="takes a number or `inf`"):
        model(f"learned {penalty}")


def test_with_a_priority_the_default_is_not_negative():
    with pytest.raises(ccm.ModelError, match="cannot be negative"):
        model("learned or -1 priority 1")


@pytest.mark.parametrize(
    "rule",
    [
        "input learned: bool = true constraint c: not x",
        "constraint c: forall learned in {true}: not x",
    ],
)
def test_a_models_own_learned_stays_a_formula(rule):
    text = f"var x: bool maximize 3 * x {rule} penalty learned or false"
    assert ccm.parse(text).solve({}).objective == 2


@pytest.mark.parametrize("default", ["0.5", "inf"])
def test_defaults_and_optional_mesos_against_the_judge(default):
    text = f"""set T = 0..2  var y[T]: 0..2  maximize sum(y[i] for i in T)
        meso g[i in T] on y[i] with optional = true, domains = 1
        constraint low: forall i in T: y[i] <= i penalty learned or {default} per unit"""
    for data in ({}, {"low": 2}, {"g": [[], [[0, 0.25]], []]}):
        best = judge.solutions(text, data)[0].objective
        for solver in ("auto", "highs"):
            assert ccm.parse(text).solve(data, solver=solver).objective == pytest.approx(best)
