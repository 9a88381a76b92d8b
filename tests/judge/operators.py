"""What operators and built-in functions do to plain values."""

import math
import operator
import re
from itertools import groupby

TOLERANCE = 1e-9


def equal(a, b):
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(equal, a, b))
    if isinstance(a, int | float) and isinstance(b, int | float):
        return a == b or abs(a - b) <= TOLERANCE
    return a == b


def at_most(a, b):
    return a <= b or equal(a, b)


def add(*operands):
    # The checker cannot tell that members of sets from the data are strings.
    if operands and isinstance(operands[0], str):
        return "".join(operands)
    total = sum(operands)
    if math.isnan(total):
        raise ArithmeticError("inf - inf has no value")
    return total


def times(a, b):
    return 0 if a == 0 or b == 0 else a * b


def shape(word):
    """Capitals as X, small letters as x and digits as d, with each run written once."""
    kinds = (
        "X" if c.isupper() else "x" if c.islower() else "d" if c.isdigit() else c for c in word
    )
    return "".join(kind for kind, _ in groupby(kinds))


def ordered_set(*members):
    return list(dict.fromkeys(members))


OPERATORS = {
    "not": operator.not_,
    "iff": operator.eq,
    "same": operator.eq,
    "==": equal,
    "<=": at_most,
    ">=": lambda a, b: at_most(b, a),
    "<": lambda a, b: not at_most(b, a),
    ">": lambda a, b: not at_most(a, b),
    "in": lambda value, members: value in members,
    "alldifferent": lambda *values: len(set(values)) == len(values),
    "+": add,
    "neg": operator.neg,
    "*": times,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "abs": abs,
    "min": lambda *numbers: min(numbers),
    "max": lambda *numbers: max(numbers),
    "log": lambda x: -math.inf if x == 0 else math.log(x),
    "exp": math.exp,
    "tuple": lambda *components: components,
    "item": lambda whole, position, _length: whole[position],
    "members": ordered_set,
    "range": lambda low, high: list(range(low, high + 1)),
    "union": lambda *sets: ordered_set(*(member for members in sets for member in members)),
    "size": len,
    "position": lambda member, members: members.index(member),
    "join": lambda *strings: "".join(strings),
    "length": len,
    "lower": str.lower,
    "upper": str.upper,
    "shape": shape,
    "prefix": lambda word, n: word[:n],
    "suffix": lambda word, n: word[-n:] if n else "",
    "before": lambda word, separator: word.partition(separator)[0],
    "after": lambda word, separator: word.partition(separator)[2],
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "matches": lambda word, regex: re.fullmatch(regex, word) is not None,
}
