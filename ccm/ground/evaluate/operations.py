"""What each operator and function computes, on whole arrays."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccm.data.ragged import Array
from ccm.data.values import CODE, LARGEST_INTEGER, Kind, Symbols, refuse
from ccm.errors import Fault, show
from ccm.language.check.types import REAL, STR
from ccm.language.functions import FUNCTIONS, NEGATIVE_LOGARITHM, Function, quoted, require

TOLERANCE = 1e-9
_INTEGER = np.dtype(np.int64)
_WORTH_A_TABLE = 64


@dataclass(frozen=True, eq=False)
class Operation:
    """`compute(symbols, *arrays)` gives an array, or raises a `Fault` if it `may_fail`."""

    name: str
    compute: Callable[..., Array]
    takes: Kind | None = None
    """The kind to which the arguments are narrowed first; None for any."""
    gives: Kind | None = None
    """The kind of its result; None if that depends on the values."""
    may_fail: bool = False
    bounds: Callable[..., tuple[Array, Array]] | None = None
    """Its least and greatest value, from its leading constant arguments."""


def _numbers(values: Array) -> Array:
    return values.astype(np.int64) if values.dtype == bool else values


def _is_real(*arrays: Array) -> bool:
    return "f" in [values.dtype.kind for values in arrays]


def magnitude(values: Array) -> float:
    """The largest absolute value."""
    return 1.0 if values.dtype == bool else float(np.abs(values).max(initial=0))


def _add(_: Symbols, first: Array, *rest: Array) -> Array:
    is_offset = len(rest) == 1 and first.dtype == rest[0].dtype == _INTEGER and not rest[0].ndim
    if is_offset and abs(rest[0].item()) < 2**31:  # A small offset, as in `i - 1`, cannot overflow.
        return first + rest[0]
    may_wrap = sum(map(magnitude, (first, *rest))) > LARGEST_INTEGER
    start = first.astype(float) if may_wrap else _numbers(first)
    with np.errstate(invalid="ignore", over="ignore"):
        result = functools.reduce(np.add, rest, start)
    if _is_real(result):
        refuse(np.isnan(result), "`inf - inf` has no value")
    return result


def multiply(left: Array, right: Array) -> Array:
    """The product, in which 0 times an infinity is 0."""
    if not _is_real(left, right) and magnitude(left) * magnitude(right) < LARGEST_INTEGER / 1024:
        return _numbers(left) * right
    with np.errstate(invalid="ignore", over="ignore"):
        result = np.multiply(left, right, dtype=float)
    undefined = np.isnan(result)
    return np.where(undefined, 0.0, result) if undefined.any() else result


def _division(ufunc: np.ufunc) -> Callable[..., Array]:
    def divide(_: Symbols, left: Array, right: Array) -> Array:
        refuse(right == 0, "division by zero")
        with np.errstate(invalid="ignore", over="ignore"):
            result = ufunc(_numbers(left), _numbers(right))
        refuse(np.isnan(result), "this division of an infinity has no value")
        return result

    return divide


def _log(_: Symbols, values: Array) -> Array:
    refuse(values < 0, NEGATIVE_LOGARITHM)
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=float)


def _exp(_: Symbols, values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.exp(values, dtype=float)


def _at_most(symbols: Symbols, left: Array, right: Array) -> Array:
    if left.dtype == right.dtype == _INTEGER:
        return left <= right
    if CODE in (left.dtype, right.dtype):
        return symbols.map(_python_at_most, left, right).astype(bool, copy=False)
    if not _is_real(left, right):
        return left <= right
    with np.errstate(invalid="ignore", over="ignore"):
        return (left <= right) | (np.subtract(left, right, dtype=float) <= TOLERANCE)


def _python_at_most(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left <= right
    return _number(left) <= _number(right) or left - right <= TOLERANCE


def _equal(symbols: Symbols, left: Array, right: Array) -> Array:
    if left.dtype == right.dtype and left.dtype.kind != "f" and not symbols.has_reals:
        return left == right
    if CODE in (left.dtype, right.dtype) and (symbols.has_reals or _is_real(left, right)):
        return symbols.map(_python_equal, left, right).astype(bool, copy=False)
    if _is_real(left, right):
        return _at_most(symbols, left, right) & _at_most(symbols, right, left)
    return _same(symbols, left, right)


def _python_equal(left: Any, right: Any) -> bool:
    numbers = isinstance(left, int | float) and isinstance(right, int | float)
    return left == right or (numbers and abs(left - right) <= TOLERANCE)


def _same(symbols: Symbols, left: Array, right: Array) -> Array:
    if (left.dtype == CODE) != (right.dtype == CODE):
        left, right = symbols.unify((left, right))
    return left == right


def _choose(symbols: Symbols, condition: Array, *branches: Array) -> Array:
    then, otherwise = symbols.unify(branches)
    return np.where(condition, then, otherwise)


def _number(value: Any) -> int | float:
    return require(value, REAL)


def _truth(value: Any) -> bool:
    # Among symbols, a Boolean is kept as 0 or 1.
    if not isinstance(value, int) or value not in (0, 1):
        raise Fault(f"expected true or false, not {quoted(value)}")
    return bool(value)


def _item(whole: Any, position: int, length: int) -> Any:
    if not isinstance(whole, tuple) or len(whole) != length:
        raise Fault(f"expected a tuple of {length}, not {quoted(whole)}")
    return whole[position]


def _items(symbols: Symbols, wholes: Array, position: Array, length: Array) -> Array:
    is_plain = wholes.dtype == CODE and wholes.size > _WORTH_A_TABLE and not position.ndim
    parts = symbols.parts(wholes, int(position), int(length)) if is_plain else None
    return symbols.map(_item, wholes, position, length) if parts is None else parts


def _plus(*values: Any) -> Any:
    if all(isinstance(value, str) for value in values):
        return "".join(values)
    return sum(map(_number, values))


def python(name: str, function: Callable[..., Any], gives: Kind | None = None) -> Operation:
    """An operation from a function of plain values."""

    def compute(symbols: Symbols, *arguments: Array) -> Array:
        return symbols.map(function, *arguments)

    return Operation(name, compute, gives=gives, may_fail=True)


def _built_in(function: Function) -> Operation:
    operation = python(function.name, function.compute)
    if set(function.takes) == {REAL}:
        return replace(operation, takes=Kind.NUMBER)
    return operation


def external(name: str, function: Callable[..., Any]) -> Operation:
    """An `extern`: a caller's function, called once for each distinct list of arguments."""

    @functools.lru_cache(maxsize=None, typed=True)
    def guarded(*arguments: Any) -> Any:
        call = f"{name}({', '.join(map(show, arguments))})"
        try:
            return _plain(function(*arguments), call)
        except Fault:
            raise
        except Exception as error:
            raise Fault(f"`{call}` raised {type(error).__name__}: {error}") from error

    return python("extern", guarded)


def _plain(value: Any, call: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple):
        return tuple(_plain(part, call) for part in value)
    if isinstance(value, float) and math.isnan(value):
        raise Fault(f"`{call}` returned NaN")
    if value is not None and not isinstance(value, int | float | str):
        raise Fault(
            f"`{call}` returned a {type(value).__name__}, which is no value of the language"
        )
    return value


_BOOL, _NUMBER = Kind.BOOL, Kind.NUMBER
_ALL = (
    Operation("not", lambda _, a: ~a, _BOOL, _BOOL),
    Operation("and", lambda _, *a: functools.reduce(operator.and_, a), _BOOL, _BOOL),
    Operation("or", lambda _, *a: functools.reduce(operator.or_, a), _BOOL, _BOOL),
    Operation("iff", lambda _, a, b: a == b, _BOOL, _BOOL),
    Operation("if", _choose),
    Operation("==", _equal, gives=_BOOL),
    Operation("same", _same, gives=_BOOL),
    Operation("<=", _at_most, gives=_BOOL),
    Operation("+", _add, _NUMBER, _NUMBER),
    Operation("neg", lambda _, a: -_numbers(a), _NUMBER, _NUMBER),
    Operation("*", lambda _, a, b: multiply(a, b), _NUMBER, _NUMBER),
    Operation("/", _division(np.true_divide), _NUMBER, _NUMBER),
    Operation("//", _division(np.floor_divide), _NUMBER, _NUMBER),
    Operation("%", _division(np.mod), _NUMBER, _NUMBER),
    Operation("abs", lambda _, a: np.abs(_numbers(a)), _NUMBER, _NUMBER),
    Operation("min", lambda _, a, b: np.minimum(_numbers(a), b), _NUMBER, _NUMBER),
    Operation("max", lambda _, a, b: np.maximum(_numbers(a), b), _NUMBER, _NUMBER),
    Operation("log", _log, _NUMBER, _NUMBER, may_fail=True),
    Operation("exp", _exp, _NUMBER, _NUMBER),
    python("as number", _number, _NUMBER),
    python("as formula", _truth, _BOOL),
    python("plus", _plus),
    python("tuple", lambda *components: components),
    Operation("item", _items, may_fail=True),
    python("join", lambda *texts: "".join(require(text, STR) for text in texts)),
)
# A built-in function is called once for each distinct argument, unless it has an array form above.
OPERATIONS = {
    operation.name: operation for operation in (*map(_built_in, FUNCTIONS.values()), *_ALL)
}
LOGIC = {OPERATIONS[name] for name in ("not", "and", "or", "iff", "==", "same", "<=")}
ARITHMETIC = {OPERATIONS[name] for name in ("+", "neg", "*", "/", "//", "%", "abs", "if")}
