"""Time limits for stages that take all open instances of a chunk at once."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from ccm import clock
from ccm.inference import costs
from ccm.inference.outcome import Outcome


def together(outcome: Outcome, seconds: float, stage: Callable[[float], object]) -> float:
    """Run `stage(deadline)`. `seconds` is for each instance. Gives the seconds that each has used.

    If the time runs out, one instance may have taken the others' share, so each that is still open
    has a turn of its own.
    """
    count, began = int(outcome.is_open.sum()), time.monotonic()
    if not count:
        return 0.0
    deadline = began + costs.seconds_together(seconds, count)
    with clock.until(deadline):
        stage(deadline)
    if count == 1 or clock.left(deadline) or seconds <= 0:
        return (time.monotonic() - began) / count
    used = 0.0
    for instance in outcome.is_open.nonzero()[0]:
        with outcome.focused_on(np.arange(len(outcome.is_open)) == instance):
            used = max(used, together(outcome, seconds, stage))
    return used
