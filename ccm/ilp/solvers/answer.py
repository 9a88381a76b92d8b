"""What a back end is asked, and what it gives back."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ccm.data.ragged import Array
from ccm.ilp.encode.matrix import Matrix


@dataclass(frozen=True, eq=False)
class Answer:
    """`solution` is there if the status is `optimal` or `feasible`. Callers check it themselves."""

    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    solution: Array | None = None
    gap: float = math.inf
    """How much better than this solution any other can be; for `optimal`, at most rounding or
    the gap that was asked for.
    """
    solver: str = ""
    """Which one gave it, if the back end has several."""


@dataclass(frozen=True, eq=False)
class Steering:
    """A back end may ignore any of it."""

    start: Array | None = None
    """A value for each column, or NaN. It need not be a solution."""
    gap: float = 0.0
    """A solution will do once the bound is within this share of its objective."""
    report: Callable[[float, float], None] | None = None
    """Takes the best objective and bound as they move."""


UNSTEERED = Steering()

Backend = Callable[[Matrix, float, Steering], Answer]
