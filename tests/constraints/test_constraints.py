"""One suite that every global constraint passes, against the judge's enumeration."""

import itertools
import math
from dataclasses import replace

import judge
import numpy as np
import pytest

import ccm
from ccm.constraints import GLOBAL_CONSTRAINTS, GlobalConstraint, Tree
from ccm.constraints.base import by_name
from ccm.constraints.regular import column_of
from ccm.ground.build import ground
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Assignment
from ccm.ilp.encode.encoder import Encoder
from ccm.ilp.solvers import registry
from ccm.language.check.statements import check_program
from ccm.language.source import Source

# A small model for each, and the meanings of one variable's options.
EXAMPLES = {
    "tree": ("var x[1..3]: 0..3\nconstraint: tree(x)", [-1, 0, 1, 2]),
    "projective": ("var x[1..3]: 0..3\nconstraint: projective(x)", [0, 1, 2, 3]),
    "circuit": ("var x[1..4]: 1..4\nconstraint: circuit(x)", [0, 1, 2, 3]),
    # A square, one side of which has both directions, and a loop.
    "clusters": (
        "var x[(i, j) in {(1, 2), (2, 1), (2, 3), (3, 4), (1, 4), (3, 3)}]: bool\n"
        "constraint: clusters(x)",
        [0, 1],
    ),
    "pattern": (
        'var x[1..3]: {O, B, I, X}\nconstraint: pattern(x, "(B I* | .) X? B?")',
        [3, 0, 1, 2],
    ),
}
every_constraint = pytest.mark.parametrize("name", GLOBAL_CONSTRAINTS)


def grounded(text, instances=({},)):
    problem = ground(Context(check_program([Source.of(text)], ccm.Limits())), instances)
    return problem, problem.global_constraints[0]


def enumerated(name):
    """The problem, its constraint, all choices (choices, variables), and which are allowed."""
    text = EXAMPLES[name][0]
    problem, constraint = grounded(text)
    choices = np.array(list(itertools.product(*map(range, problem.domains.size))))
    allowed = [each.values for each in judge.solutions(text, {})]
    holds = np.array([problem.decode(choice)[0] in allowed for choice in choices])
    assert holds.any() and not holds.all()
    return problem, constraint, choices, holds


def admits(encoder, choice):
    matrix, point = encoder.builder.matrix(), encoder.columns.point(choice)
    lower, upper = np.fmax(matrix.lower, point), np.fmin(matrix.upper, point)
    answer = registry.backend("highs")(replace(matrix, lower=lower, upper=upper), math.inf)
    return answer.status == "optimal"


@every_constraint
def test_the_check_and_the_count_of_violations(name):
    problem, constraint, choices, holds = enumerated(name)
    assert constraint.name == name
    broken = [constraint.broken(Assignment(problem.domains, choice))[0] for choice in choices]
    assert broken == list(~holds)
    nodes = np.arange(choices.shape[1])
    chosen = constraint.meanings().reshape(len(nodes), -1)[nodes, choices]
    assert ((constraint.violations(nodes, chosen, nodes >= 0) == 0) == holds).all()
    for known in itertools.product([False, True], repeat=len(nodes)):
        assert not constraint.violations(nodes, chosen[holds], np.array(known)).any()


@every_constraint
def test_the_rows_allow_exactly_the_solutions(name):
    problem, _, choices, holds = enumerated(name)
    encoder = Encoder(problem)
    encoder.add_everything()
    assert [admits(encoder, choice) for choice in choices] == list(holds)


@every_constraint
def test_cuts_remove_the_assignment_and_no_solution(name):
    problem, constraint, choices, holds = enumerated(name)
    for choice in np.random.default_rng(0).permutation(choices[~holds])[:6]:
        encoder = Encoder(problem)
        encoder.columns.make(constraint.ids)
        constraint.add_cuts(encoder, Assignment(problem.domains, choice))
        assert not admits(encoder, choice)
        assert all(admits(encoder, solution) for solution in choices[holds])


@every_constraint
def test_meanings_count_within_each_instance(name):
    text, expected = EXAMPLES[name]
    _, constraint = grounded(text, [{}, {}, {}])
    later = constraint.only(np.array([False, True, True]))
    assert later.lengths[0] == 0
    assert later.meanings().dtype == np.int64
    assert later.meanings().tolist() == expected * len(later.ids)


@every_constraint
def test_an_array_with_no_entries(name):
    text = EXAMPLES[name][0].replace("x[1..", "x[9..").replace("}]", "} where i > 9]")
    problem, constraint = grounded(text)
    assert constraint.meanings().tolist() == []
    is_broken = constraint.broken(problem.domains.any_assignment)[0]
    assert is_broken == (not judge.solutions(text, {}))


def test_the_column_of_a_value():
    _, constraint = grounded('var x[1..2]: bool\nconstraint: pattern(x, "true 7")')
    columns = [column_of(constraint.automaton, value) for value in (7, "7", True, False, "O")]
    assert columns == [0, 0, 1, 2, 2]


@pytest.mark.parametrize("part", ["signature", *sorted(GlobalConstraint.__abstractmethods__)])
def test_leaving_a_part_out_is_an_error(part):
    parts = {"signature", *GlobalConstraint.__abstractmethods__} - {part}
    partial = type("Partial", (GlobalConstraint,), {name: getattr(Tree, name) for name in parts})
    with pytest.raises(TypeError, match=f"Partial lacks {part}"):
        by_name(partial)
