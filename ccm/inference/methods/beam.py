"""Beam search: extend the most promising prefixes, and drop those that already break a rule."""

from __future__ import annotations

import math
import time

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.methods.search import search_parts
from ccm.inference.outcome import Outcome
from ccm.inference.parts.part import Part
from ccm.inference.parts.prefixes import SearchTree

_WIDTHS = (16, 256)
"""The wider beam is for when the narrower one dies out."""


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """The bound is the best prefix that fell off the beam."""
    outcome.record_argmax("beam", problem)
    search_parts("beam", _search, problem, outcome, seconds)


def _search(part: Part, deadline: float) -> tuple[Array, float]:
    tree = SearchTree(part)
    for width in _WIDTHS:
        state, objective, bound = sweep(tree, width, deadline)
        if objective > -math.inf or bound == -math.inf:
            break
    return state, bound


def sweep(tree: SearchTree, width: int, deadline: float) -> tuple[Array, float, float]:
    """The best state found, its objective, and a bound."""
    beam, dropped = tree.root, -math.inf
    for depth in range(tree.height):
        if time.monotonic() > deadline:
            return tree.part.best_state, -math.inf, max(dropped, beam.top)
        beam, rest = tree.children(beam, depth).divided(width)
        dropped = max(dropped, rest.top)
        if not len(beam.states):
            return tree.part.best_state, -math.inf, dropped
    objectives = tree.part.objective(beam.states)
    return beam.states[objectives.argmax()], objectives.max(), max(dropped, objectives.max())
