"""What the methods share: searching each part of an instance, and judging what comes of it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference import costs
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.outcome import Outcome
from ccm.inference.parts.part import Part
from ccm.inference.parts.split import Split

_GRACE = 0.05

Search = Callable[[Part, float], tuple[Array, float]]
"""From a part and a deadline to the best state found, allowed or not, and a bound."""


def propagate(method: str, problem: Problem, outcome: Outcome, seconds: float) -> float:
    """Record each variable's best option among those that rules on it alone leave, and the bound
    that follows. Gives the seconds that each instance has left.
    """
    began = time.monotonic()
    outcome.record_argmax(method, problem)
    if not (count := int((wanted := outcome.is_open).sum())) or problem.lazy:
        return seconds
    with clock.until(began + costs.seconds_together(seconds, count) / 4):
        split = Split(problem, wanted)
        bound = split.constant + ragged.total(outcome.owner, split.best, problem.instances)
        for block in (each for each in split.links if not each.is_hard):
            bound += ragged.total(block.instance, block.ceiling(problem.domains), problem.instances)
        objective = RelaxedEvaluation(split.problem, split.choice).objective
        outcome.record(method, wanted, split.choice, objective, np.maximum(bound, objective))
    return seconds - (time.monotonic() - began) / count


def search_parts(
    method: str, search: Search, problem: Problem, outcome: Outcome, seconds: float
) -> None:
    """A part may use the time that the earlier parts of its instance left."""
    wanted = outcome.is_open
    if not wanted.any():
        return
    split, owner = Split(problem, wanted), problem.domains.instance
    labels, choice = split.components(), split.choice.copy()
    untied = np.where(labels < 0, split.best, 0.0)
    bound = split.constant + ragged.total(owner, untied, problem.instances)
    left = np.full(problem.instances, float(seconds))
    for _, part in split.parts(labels):
        if bound[part.instance] > -math.inf:
            began, most = time.monotonic(), part.ceiling
            if left[part.instance] > 0:
                # A search that heeds its deadline has a moment more to give what it has.
                with clock.until(began + left[part.instance] + _GRACE):
                    state, found = search(part, began + left[part.instance])
                    choice[part.ids], most = part.choice(state), min(most, found)
            bound[part.instance] += most
            left[part.instance] -= time.monotonic() - began
    objective = RelaxedEvaluation(split.problem, choice).objective
    # Where a search proved its state best, the two sums differ by rounding alone.
    outcome.record(method, wanted, choice, objective, np.maximum(bound, objective))
