"""Amortised inference (Srikumar, Kundu and Roth, 2012): reuse an answer that is provably best.

An option's margin is how much less it scores than the answer's option of the same variable. Take
two instances that differ only in their unary scores. If an answer is best for one, and none of its
margins is smaller in the other, it is best there too, since every rival falls at least as far
behind. Where the unary scores are the whole objective, the old margins may first be scaled by any
factor from 0 up, which does not change the old answer.
"""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.outcome import Outcome
from ccm.inference.signatures import signatures

_METHOD = "amortized"
_ANSWERS_FOR_A_SIGNATURE = 64
_LARGEST_FACTOR = 4.0
"""A factor scales the old proof's tolerance too."""
_LARGEST_SCORE = 1e6
"""Past this, a margin's rounding error could hide a difference that matters."""
_OVERHEAD = 64

Keys = dict[int, bytes]


class _Answers(NamedTuple):
    """A row for each, the latest first. `gaps` are what their proofs left open."""

    choices: Array
    margins: Array
    gaps: Array

    @property
    def cells(self) -> int:
        return _OVERHEAD + sum(array.size for array in self)


class Memory:
    """Proved answers, of at most so many numbers in all. Threads may share it."""

    def __init__(self, cells: int = 4_000_000) -> None:
        self._room = cells
        self._answers: OrderedDict[bytes, _Answers] = OrderedDict()
        self._lock = threading.Lock()

    def recall(self, problem: Problem, outcome: Outcome) -> Keys:
        """Settles the open instances that an earlier answer provably fits.

        Gives the signatures of the others, for `remember`.
        """
        domains = problem.domains
        if not outcome.is_open.any() or domains.size.sum(dtype=float) > domains.limits.max_cells:
            return {}
        keys, choice = signatures(problem, outcome.is_open), outcome.choice.copy()
        gaps, is_scalable = np.full(problem.instances, math.inf), np.ones(problem.instances, bool)
        for block in problem.coupling():
            if not block.is_hard:
                is_scalable[block.instance] = False
        with self._lock:
            known = {n: self._answers[key] for n, key in keys.items() if key in self._answers}
        for number, ids, unary in _instances(problem, list(known)):
            answers = known[number]
            margins = _margins(unary, domains.size[ids], answers.choices)
            factors = _factors(answers.margins, margins, is_scalable[number])
            if factors.min() <= _LARGEST_FACTOR:
                row = factors.argmin()
                choice[ids], gaps[number] = answers.choices[row], factors[row] * answers.gaps[row]
        if (is_found := gaps < math.inf).any():
            objective = RelaxedEvaluation(problem.only(is_found), choice).objective
            is_found &= objective > -math.inf
            outcome.record(_METHOD, is_found, choice, objective, objective + gaps.clip(max=1))
        return {number: key for number, key in keys.items() if outcome.is_open[number]}

    def remember(self, problem: Problem, outcome: Outcome, keys: Keys) -> None:
        """Keeps the proved answers of the instances that `recall` left."""
        is_proved = outcome.is_proved & (outcome.objective > -math.inf)
        for number, ids, unary in _instances(problem, [n for n in keys if is_proved[n]]):
            choices = outcome.choice[ids][None]
            gap = max(outcome.bound[number] - outcome.objective[number], 0.0)
            margins = _margins(unary, problem.domains.size[ids], choices)
            self._keep(keys[number], _Answers(choices, margins, np.array([gap])))

    def _keep(self, key: bytes, answers: _Answers) -> None:
        with self._lock:
            if old := self._answers.pop(key, None):
                self._room += old.cells
                kept = (each[: _ANSWERS_FOR_A_SIGNATURE - 1] for each in old)
                answers = _Answers(*map(np.concatenate, zip(answers, kept)))
            self._answers[key] = answers
            self._room -= answers.cells
            while self._room < 0 and self._answers:
                self._room += self._answers.popitem(last=False)[1].cells


def _instances(problem: Problem, numbers: list[int]) -> Iterator[tuple[int, Array, Array]]:
    """Each of these instances with its variables and their unary scores."""
    domains = problem.domains
    ids = (problem.mask(*numbers)[domains.instance] & ~domains.is_outside).nonzero()[0]
    ids = ids[domains.instance[ids].argsort(kind="stable")]
    ends = domains.instance[ids].searchsorted(np.arange(problem.instances + 1))
    unary, first = problem.unary.of(ids, domains), np.append(0, domains.size[ids].cumsum())
    for number in numbers:
        start, end = ends[number], ends[number + 1]
        own = unary[first[start] : first[end]]
        if not (np.isfinite(own) & (own > _LARGEST_SCORE)).any():
            yield number, ids[start:end], own


def _margins(unary: Array, sizes: Array, choices: Array) -> Array:
    """A row for each choice. A forbidden option has no part to play, and a margin of 0."""
    chosen = unary[ragged.starts(sizes) + choices].repeat(sizes, axis=1)
    margins = np.where(unary > -math.inf, chosen - unary, 0.0)
    return np.where((chosen < -_LARGEST_SCORE).any(axis=1, keepdims=True), math.nan, margins)


def _factors(old: Array, new: Array, is_scalable: bool) -> Array:
    """For each row, the least factor under which `new >= factor * old`, or inf."""
    if not is_scalable:
        return np.where((new >= old).all(axis=1), 1.0, math.inf)
    ratios = new / np.where(old == 0, 1.0, old)
    least = ratios.max(axis=1, initial=0, where=old < 0)
    most = ratios.min(axis=1, initial=math.inf, where=old > 0)
    holds = (least <= most) & ((new >= 0) | (old < 0)).all(axis=1) & ~np.isnan(old).any(axis=1)
    return np.where(holds, least, math.inf)
