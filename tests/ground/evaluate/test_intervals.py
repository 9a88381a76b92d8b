"""Each interval holds every value that its operation can take."""

import itertools

import numpy as np
import pytest

from ccm.data.values import Symbols
from ccm.ground.evaluate import intervals
from ccm.ground.evaluate.operations import OPERATIONS

NUMBERS = list(itertools.combinations_with_replacement(range(-3, 4), 2))
TRUTHS = [(False, False), (False, True), (True, True)]
DIVISORS = [(divisor, divisor) for divisor in (-3, -1, 2, 3)]
OPERANDS = {
    **dict.fromkeys(["and", "or"], (TRUTHS, TRUTHS)),
    **dict.fromkeys(["neg", "abs"], (NUMBERS,)),
    **dict.fromkeys(["+", "*", "min", "max", "<=", "=="], (NUMBERS, NUMBERS)),
    **dict.fromkeys(["/", "//", "%"], (NUMBERS, DIVISORS)),
    "not": (TRUTHS,),
    "if": (TRUTHS, NUMBERS[::3], NUMBERS[::2]),
}
LOOSE = ("//", "%", "if")


@pytest.mark.parametrize("name", intervals.RULES)
def test_rules_against_enumeration(name):
    for operands in itertools.product(*OPERANDS[name]):
        members = [np.arange(low, high + 1).astype(type(low)) for low, high in operands]
        values = 1.0 * OPERATIONS[name].compute(Symbols(), *np.meshgrid(*members))
        low, high = intervals.RULES[name](*(tuple(np.array(ends, float)) for ends in operands))
        if name in LOOSE:
            assert low <= values.min() and values.max() <= high
        else:
            assert (low, high) == pytest.approx((values.min(), values.max()))
