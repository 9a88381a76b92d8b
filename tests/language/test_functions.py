"""The table of built-in functions, and that its readers agree with it."""

import itertools
import math

import numpy as np
import pytest

from ccm.data.values import Symbols
from ccm.errors import Fault
from ccm.ground.evaluate.operations import OPERATIONS
from ccm.language.check.types import ANY, BOOL, INT, REAL, STR
from ccm.language.functions import FUNCTIONS

SAMPLES = {
    STR: ["", "B-PER", "-", "É1"],
    ANY: ["O", "I-PER", None, 3],
    INT: [-1, 0, 2, 9],
    REAL: [0, 3, 0.5, 1000.0, math.inf],
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_arrays_give_what_plain_values_give(function):
    symbols, rows = Symbols(), list(itertools.product(*map(SAMPLES.get, function.takes)))
    expected = [function.compute(*row) for row in rows]
    results = OPERATIONS[function.name].compute(symbols, *map(symbols.pack, zip(*rows)))
    assert symbols.unpack(np.asarray(results)) == pytest.approx(expected)
    declared = {STR: str, INT: int, BOOL: bool, REAL: float, None: int | float}[function.gives]
    assert all(isinstance(value, declared) for value in expected)
    assert function.usage.count(",") + 1 == len(function.takes)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("lower", [3], "expected a string, not 3"),
        ("prefix", ["ab", "1"], 'expected an integer, not the string "1"'),
        ("exp", [None], "expected a number, not none"),
        ("log", [-1], "negative number"),
        ("matches", ["a", "("], "regular expression"),
    ],
)
def test_faults(name, values, message):
    with pytest.raises(Fault, match=message):
        FUNCTIONS[name].compute(*values)
