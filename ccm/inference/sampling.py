"""Samples of a part that is too large to sum, and how far they can be trusted.

Importance sampling draws from a narrow factor graph, and weighs each draw by what the graph left
out. Where too few draws count, sequential Monte Carlo takes over. Its particles start from the
unary scores alone; the other terms, and a penalty for each broken hard rule, are turned on by
degrees, with a Gibbs sweep at each. Chains may pass through forbidden states, which lets them cross
between allowed ones, but only allowed states are counted.

Either way the draws come in independent groups, whose spread gives the error. Since all groups may
miss the same mode, their Z is also held against the weight that lies around the best state.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ccm.core.graphs import FactorGraphs
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.parts.moves import Moves, independent_moves, sweep_cells
from ccm.inference.parts.part import Part

_CELLS_IN_A_SWEEP = 400_000
_POPULATIONS, _MOST_PARTICLES = 8, 125
_DEGREES, _MOST_RAISES, _SWEEPS = 40, 60, 60
_FIRST_PENALTY, _FORBIDDING = 2.0, 1e300
_CELLS_IN_A_BATCH, _DRAWS_AT_ONCE, _MOST_BATCHES = 2_000_000, 2_000, 25
_FEWEST_DRAWS, _ENOUGH_DRAWS = 200, 5_000
"""Effective sample sizes."""
_GROUPS_OF_DRAWS = 32
_MARGIN = 3
"""An error is so many standard errors."""
COLLAPSE = 0.2
"""Past this error, sampled probabilities say little, and the error itself is unsure."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Allowed states of a part, with weights that add up to 1."""

    part: Part
    states: Array
    weights: Array
    groups: Array
    """Of each state. Those of different groups are independent."""
    log_z: float
    log_z_error: float
    """inf if the sampler got lost, so that the states only show the best one's surroundings."""

    @cached_property
    def error(self) -> float:
        """How far the least certain option's probability may be off."""
        part, width = self.part, len(self.part.unary)
        groups = np.unique(self.groups)
        if len(groups) < 2 or self.log_z_error == math.inf:
            return 1.0
        masses = np.empty((len(groups), width))
        for mass, group in zip(masses, groups):
            own = self.groups == group
            weights = self.weights[own].repeat(len(part.ids))
            mass[:] = ragged.total((part.first + self.states[own]).ravel(), weights, width)
        shares = masses[:, : part.sizes[0]].sum(axis=1, keepdims=True)
        squares = ((masses - shares * masses.sum(axis=0)) ** 2).sum(axis=0)
        spread = math.sqrt(squares.max() * len(groups) / (len(groups) - 1))
        # An option that no draw has is not thereby impossible.
        return min(1.0, _MARGIN * max(spread, float((self.weights**2).sum())))

    def batches(self) -> Iterator[tuple[Array, Array]]:
        """The states, and the logarithm of each one's weight."""
        size = max(1, _CELLS_IN_A_BATCH // self.part.cells)
        for start in range(0, len(self.states), size):
            yield self.states[start : start + size], np.log(self.weights[start : start + size])

    def share(self, options: Array) -> tuple[float, float]:
        """The probability of these options of the problem, where -1 is any; and its error."""
        part = self.part
        asked = (options[part.ids] >= 0).nonzero()[0]
        chosen = part.options[part.first[asked] + self.states[:, asked]]
        weights = self.weights * (chosen == options[part.ids[asked]]).all(axis=1)
        share = float(weights.sum())
        gaps = np.bincount(self.groups, weights - share * self.weights)
        spread = math.sqrt(max((gaps**2).sum(), (weights**2).sum() * (1 - share)))
        return share, _MARGIN * spread


def sample(part: Part, alone: Problem, best: Array, random: np.random.Generator) -> Sample:
    """`alone` has the part's unary scores, rules and terms only, and `best` is its best state."""
    floor = _least_log_z(part, best, random)

    def is_sound(found: Sample) -> bool:
        return found.log_z + found.log_z_error >= floor - 1e-6

    if (found := _weighed_draws(part, alone, random)) and is_sound(found):
        return found
    particles = _Particles(part, random)
    if (found := particles.annealed()) and is_sound(found):
        return found
    return particles.restarted(best, floor)


def _least_log_z(part: Part, best: Array, random: np.random.Generator) -> float:
    """A lower bound: the mean objective of a Gibbs sweep from the best state, plus its entropy."""
    states, logs = np.tile(best, (_POPULATIONS, 1)), np.zeros(_POPULATIONS)
    for moves in independent_moves(part, _POPULATIONS):
        merits = _move(moves, states, 1.0, _FORBIDDING, random)
        logs += np.logaddexp.reduceat(merits, moves.first, axis=1).sum(axis=1)
        logs -= np.take_along_axis(merits, moves.first + states[:, moves.variables], 1).sum(axis=1)
    logs += part.objective(states)
    bound = logs.mean() - _MARGIN * logs.std(ddof=1) / math.sqrt(len(logs))
    return float(max(part.objective(best[None])[0], bound))


def _move(
    moves: Moves, states: Array, strength: float, penalty: float, random: np.random.Generator
) -> Array:
    """Draw the variables anew. Gives the logarithm of each option's weight."""
    terms, faults = moves.judge(states)
    merits = moves.unary + strength * terms - penalty * faults
    moves.take_best(states, merits + random.gumbel(size=merits.shape))
    return merits


def _compact(part: Part, states: Array) -> Array:
    return states.astype(np.min_scalar_type(part.sizes.max()))


def _weighed_draws(part: Part, alone: Problem, random: np.random.Generator) -> Sample | None:
    """None if too few draws count."""
    chunk, domains = FactorGraphs(alone).chunk(), alone.domains
    own = (domains.instance == part.instance).nonzero()[0]
    # The instance's other variables are drawn too, each uniformly.
    others = np.log(domains.size[np.setdiff1d(own, part.ids)]).sum()
    count = int(np.clip(_CELLS_IN_A_BATCH // max(part.cells, len(domains)), 1, _DRAWS_AT_ONCE))
    choices = np.zeros((count, len(domains)), np.intp)
    batches: list[Array] = []
    logs, effective = np.empty(0), 0.0
    while len(batches) < _MOST_BATCHES and effective < _ENOUGH_DRAWS:
        drawn = chunk.draw(part.instance, count, int(random.integers(2**63)))
        if drawn is None:
            return None
        choices[:, own], chances = drawn[0].reshape(count, -1), drawn[1]
        states = part.states_of(choices[:, part.ids])
        batches.append(_compact(part, states))
        logs = np.append(logs, part.objective(states) - chances - others)
        if logs.max() > -math.inf:
            weights = np.exp(logs - logs.max())
            effective = weights.sum() ** 2 / (weights**2).sum()
    if effective < _FEWEST_DRAWS:
        return None
    log_z = float(logs.max() + math.log(weights.mean()))
    error = _MARGIN * math.sqrt(max(1 / effective - 1 / len(logs), 1 / len(logs) ** 2))
    weights /= weights.sum()
    kept = weights.nonzero()[0]
    states = np.concatenate(batches)[kept]
    return Sample(part, states, weights[kept], kept % _GROUPS_OF_DRAWS, log_z, error)


class _Particles:
    """Populations that never mix, one after another in `states`."""

    def __init__(self, part: Part, random: np.random.Generator) -> None:
        self.part, self.random = part, random
        affordable = _CELLS_IN_A_SWEEP / sweep_cells(part) / _POPULATIONS
        self.size = int(np.clip(affordable, 1, _MOST_PARTICLES))
        count = self.size * _POPULATIONS
        self.moves = independent_moves(part, count)
        noisy = part.unary + random.gumbel(size=(count, len(part.unary)))
        self.states = ragged.argmax(noisy.ravel(), np.tile(part.sizes, count)).reshape(count, -1)
        self.strength, self.penalty = 0.0, 0.0
        free = ragged.reduce(np.logaddexp, part.unary, part.sizes, 0).sum()
        self.log_z = np.full(_POPULATIONS, free)

    def annealed(self) -> Sample | None:
        """None unless most populations find allowed states."""
        for strength in np.linspace(0, 1, _DEGREES + 1)[1:] ** 2:
            self._advance(strength, strength * _FIRST_PENALTY)
        for _ in range(_MOST_RAISES):
            if self._is_allowed().mean() >= 0.3:
                break
            self._advance(1.0, self.penalty * 1.1)
        states, groups = self._run()
        counts = np.bincount(groups, minlength=_POPULATIONS)
        if np.count_nonzero(counts) <= _POPULATIONS / 2:
            return None
        logs = self.log_z[counts > 0] + np.log(counts[counts > 0] / (self.size * _SWEEPS))
        log_z = float(np.logaddexp.reduce(logs) - math.log(_POPULATIONS))
        # Each estimate of Z is about log-normal, and a few of them fall short of its mean.
        spread = logs.std(ddof=1)
        shortfall = max(0.0, logs.mean() + spread**2 / 2 - log_z)
        error = float(_MARGIN * spread / math.sqrt(len(logs)) + shortfall)
        return Sample(self.part, states, 1 / (counts[groups] * len(logs)), groups, log_z, error)

    def restarted(self, start: Array, log_z: float) -> Sample:
        """From an allowed state, and keeping the rules."""
        self.states[:], self.strength, self.penalty = start, 1.0, _FORBIDDING
        states, groups = self._run()
        weights = np.full(len(states), 1 / len(states))
        return Sample(self.part, states, weights, groups, log_z, math.inf)

    def _advance(self, strength: float, penalty: float) -> None:
        terms, faults = self.part.judge(self.states)
        logs = (strength - self.strength) * terms - (penalty - self.penalty) * faults
        for number, own in enumerate(logs.reshape(_POPULATIONS, -1)):
            mass = np.exp(own - own.max()).cumsum()
            self.log_z[number] += own.max() + math.log(mass[-1] / self.size)
            marks = (self.random.random() + np.arange(self.size)) / self.size * mass[-1]
            states = self.states[number * self.size : (number + 1) * self.size]
            states[:] = states[mass.searchsorted(marks).clip(max=self.size - 1)]
        self.strength, self.penalty = strength, penalty
        self._sweep()

    def _sweep(self) -> None:
        for moves in self.moves:
            _move(moves, self.states, self.strength, self.penalty, self.random)

    def _is_allowed(self) -> Array:
        return self.part.judge(self.states)[1] == 0

    def _run(self) -> tuple[Array, Array]:
        """The allowed states of many sweeps, and their populations."""
        states, groups = [], []
        for _ in range(_SWEEPS):
            allowed = self._is_allowed().nonzero()[0]
            states.append(_compact(self.part, self.states[allowed]))
            groups.append(allowed // self.size)
            self._sweep()
        return np.concatenate(states), np.concatenate(groups)
