"""What a back end gives back."""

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
    """How much better than this solution any other can be; for `optimal`, at most rounding."""
    solver: str = ""
    """Which one gave it, if the back end has several."""


Backend = Callable[[Matrix, float], Answer]
