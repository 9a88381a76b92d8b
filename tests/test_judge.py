"""The judge agrees with the conformance cases, and its generator makes useful models."""

import json
import random
from pathlib import Path

import judge
import pytest
from hypothesis import given, settings
from judge import generator


def read_cases(name):
    lines = (Path(__file__).parent / "cases" / name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


CASES = read_cases("examples.jsonl") + random.Random(0).sample(read_cases("random.jsonl"), 12)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_conformance(case):
    found = judge.solutions(case["model"], case["data"])
    assert ("optimal" if found else "infeasible") == case["status"]
    assert len(found) == case["solutions"]
    if found:
        assert found[0].objective == pytest.approx(case["objective"], abs=1e-6)
        assert [each.objective for each in found[:10]] == pytest.approx(case["ranking"], abs=1e-6)
    if "values" in case:
        # As text, so that `true` differs from 1.
        assert json.dumps(found[0].values) == json.dumps(case["values"])


@pytest.mark.parametrize(
    ("values", "rule", "count"),
    [
        ("0..4", "tree(x)", 5**3),  # Cayley's formula.
        ("0..4", "tree(x) and projective(x)", 55),  # Non-crossing trees on five points.
        ("1..4", "circuit(x)", 1 + 6 + 4 * 2 + 6),  # No cycle, or one of 2, 3 or 4 stops.
        ("0..4", "circuit(x)", 21),
        ("{A, B}", 'pattern(x, "A* B+?")', 5),
        ('{A, "B+", C}', "pattern(x, \"('B+' | [^A 'B+']) . [A C]*\")", 2 * 3 * 4),
    ],
)
def test_globals_allow_the_known_number(values, rule, count):
    assert len(judge.solutions(f"var x[1..4]: {values} constraint: {rule}", {})) == count


def test_assignments_tell_violations_and_feasibility():
    text = """extern odd
    var x: 0..2
    constraint: not odd(x)
    constraint above: forall i in 0..1: x > i penalty i + 1
    constraint: x > 0 penalty 0.5"""
    assert judge.assignments(text, {}, {"odd": lambda n: n % 2 == 1}) == [
        judge.Solution({"x": 0}, -3.5, {"above": 2}, feasible=True),
        judge.Solution({"x": 1}, -2, {"above": 1}, feasible=False),
        judge.Solution({"x": 2}, 0, {}, feasible=True),
    ]


def test_most_generated_models_are_feasible_and_constrained():
    verdicts = [
        {each.feasible for each in judge.assignments(*generator.case(seed))} for seed in range(20)
    ]
    assert verdicts.count({True, False}) >= 12


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(generator.cases())
def test_generated_models_are_small(case):
    assert len(judge.assignments(*case)) <= 300


def test_a_batch_is_repeatable_and_has_several_sizes():
    text, instances = generator.batch(1, 4)
    assert (text, instances) == generator.batch(1, 4)
    assert len({len(judge.assignments(text, data)) for data in instances}) >= 3
