"""The core's factor graphs from flat arrays: what fits is solved, and the rest is refused."""

import math

import numpy as np
import pytest

from ccm.core import native
from ccm.core.engine import Options


def ints(*numbers):
    return np.array(numbers, np.int64)


def variables():
    """Two variables of instance 0, and one of instance 1."""
    return native.Variables(ints(2, 3, 2), ints(0, 0, 1), 2)


def test_a_table_and_a_formula():
    own = variables()
    block = native.Block(own)
    block.add_tables(ints([0, 1]), ints(1), np.array([9.0, 0, 1, 2, 3, 5, 4]), ints(0), False)
    leaf = block.add_leaves(ints([2]), ints(0), ints(0, 1), 0)
    negated = block.add_formulas("not", ints(1), ints(leaf))
    assert block.add_factors(
        ints(negated, -1), ints(1, 1), np.full(2, math.inf), True
    ).tolist() == [1, 0]
    chunk = native.Chunk(own, np.array([0, 0, 0, 0, 0, 0.5, 7]), [block])
    choice, objective, bound, *_ = chunk.solve(ints(0, 1), math.inf, ints(), Options())
    assert choice.tolist() == [1, 1, 0] and objective.tolist() == bound.tolist() == [5, 0.5]


@pytest.mark.parametrize(
    "arguments",
    [
        (ints(2, 2), ints(0), 1),
        (ints(0), ints(0), 1),
        (ints(-1), ints(0), 1),
        (ints(2**40), ints(0), 1),
        (ints(2), ints(1), 1),
        (ints(2), ints(-1), 1),
        (ints(2), ints(0), 2**40),
    ],
)
def test_variables_that_do_not_fit(arguments):
    with pytest.raises(ValueError):
        native.Variables(*arguments)


SIX, NONE = np.zeros(6), ints()
BLOCKS = {
    "no such variable": ("add_tables", ints([0, 3]), ints(0), SIX, ints(0), False),
    "negative variable": ("add_tables", ints([-1, 1]), ints(0), SIX, ints(0), False),
    "too few cells": ("add_tables", ints([0, 1]), ints(1), SIX, ints(0), False),
    "negative offset": ("add_tables", ints([0, 1]), ints(-1), SIX, ints(0), False),
    "too many offsets": ("add_tables", ints([0, 1]), ints(0, 0), SIX, ints(0, 0), False),
    "too few instances": ("add_tables", ints([0, 1]), ints(0), SIX, NONE, False),
    "no such instance": ("add_tables", ints([0, 1]), ints(0), SIX, ints(2), False),
    "two instances": ("add_tables", ints([1, 2]), ints(0), SIX, ints(0), False),
    "too many axes": ("add_tables", ints([0] * 99), ints(0), SIX, ints(0), False),
    "short leaf": ("add_leaves", ints([1]), ints(0), ints(0, 1), 0),
    "no such kind": ("add_leaves", ints([0]), ints(0), ints(0, 1), 9),
    "no such operation": ("add_formulas", "nand", ints(1), ints(0)),
    "no such operand": ("add_formulas", "not", ints(1), ints(1)),
    "too few operands": ("add_formulas", "and", ints(2), ints(0)),
    "negative count": ("add_formulas", "and", ints(-1), ints(0)),
    "no such term": ("add_factors", ints(1), ints(0), np.ones(1), True),
    "too few weights": ("add_factors", ints(0), ints(0), np.ones(0), True),
    "term of another instance": ("add_factors", ints(0), ints(1), np.ones(1), True),
    "no such global": ("add_globals", "ring", ints(0), ints(1), ints(0), ints(0, 0), NONE, None),
    "too few lengths": ("add_globals", "tree", ints(0), NONE, ints(0), ints(0, 0), NONE, None),
    "too few nodes": ("add_globals", "tree", ints(0), ints(2), ints(0), ints(0, 0), NONE, None),
    "too few meanings": ("add_globals", "tree", ints(0), ints(1), ints(0), ints(0), NONE, None),
    "no such node": ("add_globals", "tree", ints(0), ints(1), ints(0), ints(0, 5), NONE, None),
    "no places": ("add_globals", "projective", ints(0), ints(1), ints(0), ints(0, 0), NONE, None),
    "no automaton": ("add_globals", "pattern", ints(0), ints(1), ints(0), ints(0, 0), NONE, None),
}


@pytest.mark.parametrize("case", BLOCKS)
def test_blocks_that_do_not_fit(case):
    block, (method, *arguments) = native.Block(variables()), BLOCKS[case]
    block.add_leaves(ints([0]), ints(0), ints(0, 1), 0)
    with pytest.raises(ValueError):
        getattr(block, method)(*arguments)


def test_chunks_that_do_not_fit():
    own = variables()
    with pytest.raises(ValueError, match="unary"):
        native.Chunk(own, np.zeros(6), [])
    with pytest.raises(ValueError, match="other variables"):
        native.Chunk(own, np.zeros(7), [native.Block(variables())])


@pytest.mark.parametrize(
    "call",
    [
        ("solve", ints(2), math.inf, ints(), Options()),
        ("solve", ints(0), math.inf, ints(0), Options()),
        ("solve", ints(0), math.inf, ints(0, 9, 0, 0), Options()),
        ("solve_directly", ints(-1), math.inf),
        ("search", ints(0), math.inf, ints(), Options(), 1.0, True, np.zeros(1)),
        ("direct_cost", ints(2)),
        ("best_k", 2, 1, math.inf),
        ("draw", -1, 1, 0),
        ("marginals", ints(2), []),
        ("marginals", ints(0), [ints([0, 3])]),
        ("marginals", ints(0), [ints([0, 2])]),
    ],
)
def test_queries_that_do_not_fit(call):
    chunk = native.Chunk(variables(), np.zeros(7), [])
    with pytest.raises(ValueError):
        getattr(chunk, call[0])(*call[1:])
