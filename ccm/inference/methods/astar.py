"""A*: always extend the prefix with the highest bound, until an answer beats them all."""

from __future__ import annotations

import time

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.methods.beam import sweep
from ccm.inference.methods.search import search_parts
from ccm.inference.outcome import Outcome
from ccm.inference.parts.part import Part
from ccm.inference.parts.prefixes import Prefixes, SearchTree

_FIRST_BEAM = 16
_AT_ONCE = 128
"""Prefixes of the same length are extended together, since that costs little more than one."""
_NEGLIGIBLE = 1e-9


def solve(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """Stops with its best answer and bound once it has made prefixes of `max_cells` values."""
    outcome.record_argmax("astar", problem)
    search_parts("astar", _search, problem, outcome, seconds)


def _search(part: Part, deadline: float) -> tuple[Array, float]:
    tree = SearchTree(part)
    best, top, bound = sweep(tree, _FIRST_BEAM, deadline)
    waiting = [tree.root, *[tree.root.take(np.arange(0))] * (tree.height - 1)]
    tops, room = np.array([each.top for each in waiting]), part.domains.limits.max_cells
    while min(tops.max(), bound) > top + _NEGLIGIBLE and room > 0 and time.monotonic() < deadline:
        depth = tree.height - 1 - int(tops[::-1].argmax())
        parents, waiting[depth] = waiting[depth].divided(_AT_ONCE)
        tops[depth] = waiting[depth].top
        children = tree.children(parents, depth)
        children, room = children.take(children.bounds > top), room - children.states.size
        if depth + 1 < tree.height:
            waiting[depth + 1] = Prefixes(*map(np.concatenate, zip(waiting[depth + 1], children)))
            tops[depth + 1] = waiting[depth + 1].top
        elif len(children.states):
            objectives = part.objective(children.states)
            if objectives.max() > top:
                best, top = children.states[objectives.argmax()], objectives.max()
    return best, max(top, min(tops.max(), bound))
