"""Scores so large that their sum is no float."""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import DataError
from ccm.ground.blocks import Block
from ccm.ground.problem import Problem

HUGE = 1e150
"""No sum of smaller scores overflows, even with a weight as large."""


def refusal(block: Block) -> DataError:
    what = f"the scores of `{block.origin.name}`" if block.origin.name else "these scores"
    return DataError(
        f"{what} add up to more than a float can hold; scale them down, and write -inf for a "
        "value that is forbidden",
        block.origin.span,
    )


def require_finite_top(problem: Problem) -> None:
    """Raise if the most that the terms could add up to is infinite."""
    total = np.zeros(problem.instances)
    with np.errstate(over="ignore", invalid="ignore"):
        for block in (each for each in problem.materialised if not each.is_hard):
            gains = np.maximum(block.ceiling(problem.domains), 0)
            total += ragged.total(block.instance, gains, problem.instances)
            if total.max(initial=0) == math.inf:
                raise refusal(block)


def is_huge(numbers: Array) -> bool:
    """Whether any is, -inf aside."""
    if numbers.min(initial=0) > -HUGE and numbers.max(initial=0) < HUGE:
        return False
    return bool(((abs(numbers) >= HUGE) & (numbers > -math.inf)).any())
