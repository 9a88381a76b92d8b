"""The learner's options, with their defaults and checks."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from ccm.errors import show, suggestion

CHOICES = {
    "metric": ("overlap", "mvdm", "cosine"),
    "weighting": ("gain_ratio", "information_gain", "chi_square", "shared_variance", "none"),
    "voting": ("majority", "inverse_distance", "inverse_linear", "exponential"),
}


@dataclass(frozen=True)
class Options:
    """Checked options; `KNN` says what they mean."""

    k: int = 7
    metric: str = "mvdm"
    weighting: str = "gain_ratio"
    voting: str = "inverse_distance"
    threshold: int = 2
    decay: float = 1.0


def read_options(given: Mapping[str, Any]) -> Options:
    """The defaults overridden by `given`, or a ValueError that names the faulty option."""
    return Options(**{name: _checked(name, value) for name, value in given.items()})


def _checked(name: str, value: Any) -> Any:
    names = [field.name for field in fields(Options)]
    if name not in names:
        hint = suggestion(name, names) or f"; its options are {', '.join(names)}"
        raise ValueError(f"knn has no option `{name}`{hint}")
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if name in CHOICES:
        if isinstance(value, str) and value in CHOICES[name]:
            return str(value)
        expected = "one of " + ", ".join(f'"{choice}"' for choice in CHOICES[name])
    elif name == "decay":
        if is_number and 0 < value <= sys.float_info.max:
            return float(value)
        expected = "a finite number above 0"
    else:
        if is_number and isinstance(value, Integral) and int(value) >= 1:
            return int(value)
        expected = "an integer of at least 1"
    found = show(value) if not isinstance(value, str) or not value.isidentifier() else f'"{value}"'
    raise ValueError(f"knn's option `{name}` must be {expected}, not {found}")
