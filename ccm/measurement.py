"""`ccm eval` for Python."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ccm.data.sets import Instance
from ccm.learn.evaluation import Report, evaluate
from ccm.model import Model, context_of

__all__ = ["Report", "measure"]


def measure(
    model: Model,
    examples: Iterable[Instance],
    common: Instance | None = None,
    *,
    metrics: Sequence[str] | None = None,
    ignore: Collection[Any] = (),
    solver: str = "auto",
    time_limit: float | None = None,
) -> Report:
    """Solve the examples without the constraints and with them, and compare both with the gold.

    `metrics` has names such as `accuracy` or `tag=span_f1`; `ignore` has F1's negative labels.
    """
    return evaluate(context_of(model), examples, common, metrics, ignore, solver, time_limit)
