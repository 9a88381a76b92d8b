"""Checks of the options that callers pass. Each gives the value as a plain type, or a DataError."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from ccm.data.containers import describe
from ccm.errors import DataError, suggestion

_DECADES = 1e9


def require_whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    """A whole number from `least` up, and no more than `most` if that is given."""
    if _is_number(value, Integral) and least <= value and (most is None or value <= most):
        return int(value)
    end = "up" if most is None else f"to {most}"
    raise _refusal(name, f"a whole number from {least} {end}", value)


def require_positive(name: str, value: Any) -> float:
    """A finite number above 0."""
    if _is_number(value, Real) and 0 < value <= sys.float_info.max:
        return float(value)
    raise _refusal(name, "a finite number above 0", value)


def require_non_negative(name: str, value: Any) -> float:
    """A finite number from 0 up."""
    if _is_number(value, Real) and 0 <= value <= sys.float_info.max:
        return float(value)
    raise _refusal(name, "a finite number from 0 up", value)


def require_seconds(name: str, value: Any) -> float:
    """A time limit. None, like any limit of decades, gives inf."""
    if value is None:
        return math.inf
    if (isinstance(value, bool) or _is_number(value, Real)) and value >= 0:
        return float(value) if value < _DECADES else math.inf
    raise _refusal(name, "a number of seconds", value)


def require_share(name: str, value: Any) -> float:
    """A number from 0 to 1."""
    if _is_number(value, Real) and 0 <= value <= 1:
        return float(value)
    raise _refusal(name, "a number from 0 to 1", value)


def require_flag(name: str, value: Any) -> bool:
    """True or false."""
    if isinstance(value, bool):
        return value
    raise _refusal(name, "true or false", value)


def require_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of these words."""
    if isinstance(value, str) and value in choices:
        return str(value)
    hint = suggestion(value, choices) if isinstance(value, str) else ""
    raise _refusal(name, f"one of {', '.join(choices)}", value, hint)


Count = Annotated[int, require_whole]
Positive = Annotated[float, require_positive]
Share = Annotated[float, require_share]
Flag = Annotated[bool, require_flag]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A dataclass that checks its fields by their types.

    It checks `Count`, `Positive`, `Share`, `Flag` and a `Literal` of words, each also with
    `| None`. A subclass checks any other field in its own `__post_init__`.
    """

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self), include_extras=True)
        for name in self.names():
            object.__setattr__(self, name, _checked(name, getattr(self, name), hints[name]))

    @classmethod
    def names(cls) -> list[str]:
        """The names of the options."""
        return [field.name for field in fields(cls)]

    @classmethod
    def read(cls, owner: str, given: Mapping[str, Any]) -> Self:
        """The defaults, overridden by `given`. Messages call what has these options `owner`."""
        names = cls.names()
        for name in given:
            if name not in names:
                hint = suggestion(name, names) or f"; its options are {', '.join(names)}"
                raise DataError(f"{owner} has no option `{name}`{hint}")
        return cls(**given)


def _checked(name: str, value: Any, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return arguments[1](name, value)
    if origin is Literal:
        return require_choice(name, value, arguments)
    if origin is Union and arguments[1:] == (NoneType,) and value is not None:
        return _checked(name, value, arguments[0])
    return value


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _refusal(name: str, wanted: str, value: Any, hint: str = "") -> DataError:
    return DataError(f"`{name}` must be {wanted}, not {describe(value)}{hint}")
