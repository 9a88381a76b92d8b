"""The built-in functions of plain values, such as `lower` and `log`. A new one is one entry.

The checker reads an entry's types, the evaluators call its `compute`, and the language server
shows its usage and meaning.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ccm.errors import Fault, show
from ccm.language import tags
from ccm.language.check.types import ANY, BOOL, INT, REAL, STR, Type

_PYTHON_TYPES: dict[Type, tuple[tuple[type, ...], str]] = {
    STR: ((str,), "a string"),
    INT: ((int,), "an integer"),
    REAL: ((int, float), "a number"),
    ANY: ((object,), "a value"),
}


@dataclass(frozen=True)
class Function:
    usage: str
    """A call of it, such as `prefix(s, n)`."""
    takes: tuple[Type, ...]
    """`STR`, `INT`, `REAL` for any number, or `ANY`."""
    gives: Type | None
    """None for a number that is an integer if the arguments are."""
    plain: Callable[..., Any]
    """May trust the types of its arguments, and raises a `Fault` where it has no value."""
    meaning: str

    @property
    def name(self) -> str:
        return self.usage.partition("(")[0]

    def compute(self, *values: Any) -> Any:
        """The result for Python values. Raises a `Fault` for a wrong type, or if it has none."""
        if not all(map(isinstance, values, self._classes)):
            for value, wanted in zip(values, self.takes):
                require(value, wanted)
        return self.plain(*values)

    @cached_property
    def _classes(self) -> list[tuple[type, ...]]:
        return [_PYTHON_TYPES[wanted][0] for wanted in self.takes]


def require(value: Any, wanted: Type) -> Any:
    """The value, if it is of that type. A Boolean counts as an integer."""
    classes, description = _PYTHON_TYPES[wanted]
    if not isinstance(value, classes):
        raise Fault(f"expected {description}, not {quoted(value)}")
    return value


def quoted(value: Any) -> str:
    """A value for a message, in which a string cannot be taken for a number or a name."""
    is_text = isinstance(value, str) and value.isprintable()
    return f'the string "{value}"' if is_text else show(value)


NEGATIVE_LOGARITHM = "the logarithm of a negative number has no value"


def _log(x: float) -> float:
    if x < 0:
        raise Fault(NEGATIVE_LOGARITHM)
    return math.log(x) if x else -math.inf


def _exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf if x > 0 else 0.0


def _shape(word: str) -> str:
    """`McDonald's` gives `XxXx'x`."""
    classes = (
        "X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word
    )
    return "".join(symbol for symbol, _ in itertools.groupby(classes))


def _prefix(text: str, n: int) -> str:
    return text[: max(n, 0)]


def _suffix(text: str, n: int) -> str:
    return text[-n:] if n > 0 else ""


def _before(text: str, separator: str) -> str:
    return text.partition(separator)[0] if separator else ""


def _after(text: str, separator: str) -> str:
    return text.partition(separator)[2] if separator else text


def _matches(text: str, regex: str) -> bool:
    try:
        return re.fullmatch(regex, text) is not None
    except (re.error, OverflowError) as error:
        raise Fault(f"the regular expression {show(regex)} is wrong: {error}") from None


_ALL = (
    Function("abs(x)", (REAL,), None, abs, "The absolute value."),
    Function("log(x)", (REAL,), REAL, _log, "The natural logarithm."),
    Function("exp(x)", (REAL,), REAL, _exp, "e to the power `x`."),
    Function("length(s)", (STR,), INT, len, "The number of characters in a string."),
    Function("lower(s)", (STR,), STR, str.lower, "The string in lower case."),
    Function("upper(s)", (STR,), STR, str.upper, "The string in upper case."),
    Function(
        "shape(s)",
        (STR,),
        STR,
        _shape,
        "The string's pattern of capitals, small letters and digits.",
    ),
    Function("prefix(s, n)", (STR, INT), STR, _prefix, "The first `n` characters."),
    Function("suffix(s, n)", (STR, INT), STR, _suffix, "The last `n` characters."),
    Function(
        "before(s, sep)",
        (STR, STR),
        STR,
        _before,
        "What precedes the first `sep`; all of `s` if there is none.",
    ),
    Function(
        "after(s, sep)",
        (STR, STR),
        STR,
        _after,
        "What follows the first `sep`; empty if there is none.",
    ),
    Function(
        "starts_with(s, start)", (STR, STR), BOOL, str.startswith, "The string begins with `start`."
    ),
    Function("ends_with(s, end)", (STR, STR), BOOL, str.endswith, "The string ends with `end`."),
    Function(
        "matches(s, regex)",
        (STR, STR),
        BOOL,
        _matches,
        "The regular expression matches the whole string.",
    ),
    Function(
        "role_of(tag)",
        (STR,),
        STR,
        lambda label: tags.read(label).role,
        "O, B, I, E or S, however the span tag is spelt; empty if it is no span tag.",
    ),
    Function(
        "type_of(tag)",
        (STR,),
        STR,
        lambda label: tags.read(label).type,
        "The type of a span tag, such as PER for `B-PER` or `PER_B`.",
    ),
    Function(
        "starts_span(before, tag)",
        (ANY, ANY),
        BOOL,
        tags.starts_span,
        "A span starts at `tag`, where `before` is the tag before it.",
    ),
    Function(
        "may_follow(tag, next, scheme)",
        (ANY, ANY, STR),
        BOOL,
        tags.may_follow,
        "The tag scheme allows `next` right after `tag`.",
    ),
)
FUNCTIONS = {function.name: function for function in _ALL}
