"""Samples of a part that is too large to sum.

Importance sampling draws from a narrow factor graph, and weighs each draw by what the graph left
out. Where too few draws count, sequential Monte Carlo takes over. Its particles start from the
unary scores alone; the other terms, and a penalty for each broken hard rule, are turned on by
degrees, with a Gibbs sweep at each. Chains may pass through forbidden states, which lets them cross
between allowed ones, but only allowed states are counted.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ccm.core.graphs import FactorGraphs
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.parts.moves import independent_moves, sweep_cells
from ccm.inference.parts.part import Part

_CELLS_IN_A_SWEEP = 400_000
_FEWEST_PARTICLES, _MOST_PARTICLES = 8, 1_000
_DEGREES, _MOST_RAISES, _SWEEPS = 40, 60, 60
_FIRST_PENALTY = 2.0
_MISSED_BY = 3.0
"""Particles whose log Z is this far below one known state's worth have missed the mode."""
_CELLS_IN_A_BATCH, _DRAWS_AT_ONCE, _MOST_BATCHES = 2_000_000, 2_000, 25
_FEWEST_DRAWS, _ENOUGH_DRAWS = 200, 5_000
"""Effective sample sizes."""


def weighed_draws(
    part: Part, alone: Problem, random: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Batches of states with log-weights that add up to an estimate of Z; none if it is poor.

    `alone` has the part's unary scores, rules and terms only.
    """
    chunk, domains = FactorGraphs(alone).chunk(), alone.domains
    own = (domains.instance == part.instance).nonzero()[0]
    # The instance's other variables are drawn too, each uniformly.
    others = np.log(domains.size[np.setdiff1d(own, part.ids)]).sum()
    count = int(np.clip(_CELLS_IN_A_BATCH // max(part.cells, len(domains)), 1, _DRAWS_AT_ONCE))
    choices = np.zeros((count, len(domains)), np.intp)
    states: list[Array] = []
    logs: list[Array] = []
    effective = 0.0
    while len(logs) < _MOST_BATCHES and effective < _ENOUGH_DRAWS:
        drawn = chunk.draw(part.instance, count, int(random.integers(2**63)))
        if drawn is None:
            return []
        choices[:, own], chances = drawn[0].reshape(count, -1), drawn[1]
        states.append(part.states_of(choices[:, part.ids]))
        logs.append(part.objective(states[-1]) - chances - others)
        if (every := np.concatenate(logs)).max() > -math.inf:
            weights = np.exp(every - every.max())
            effective = weights.sum() ** 2 / (weights**2).sum()
    if effective < _FEWEST_DRAWS:
        return []
    return [(each, own - math.log(count * len(logs))) for each, own in zip(states, logs)]


class Sampler:
    """`start` is an allowed state, to go on from if no particle finds one."""

    def __init__(self, part: Part, start: Array, random: np.random.Generator) -> None:
        self.part, self.random = part, random
        count = int(
            np.clip(_CELLS_IN_A_SWEEP / sweep_cells(part), _FEWEST_PARTICLES, _MOST_PARTICLES)
        )
        self.groups = independent_moves(part, count)
        noisy = part.unary + random.gumbel(size=(count, len(part.unary)))
        self.states = ragged.argmax(noisy.ravel(), np.tile(part.sizes, count)).reshape(count, -1)
        self.strength, self.penalty = 0.0, 0.0
        self.log_z = float(ragged.reduce(np.logaddexp, part.unary, part.sizes, 0).sum())
        """An estimate."""
        self._anneal(start)

    def _anneal(self, start: Array) -> None:
        for strength in np.linspace(0, 1, _DEGREES + 1)[1:] ** 2:
            self._advance(strength, strength * _FIRST_PENALTY)
        for _ in range(_MOST_RAISES):
            if self._is_allowed().mean() >= 0.3:
                break
            self._advance(1.0, self.penalty * 1.1)
        share, floor = self._is_allowed().mean(), float(self.part.objective(start[None])[0])
        if share and self.log_z + math.log(share) > floor - _MISSED_BY:
            self.log_z = max(self.log_z + math.log(share), floor)
        else:
            self.states[:], self.penalty, self.log_z = start, 1e300, floor

    def _advance(self, strength: float, penalty: float) -> None:
        terms, faults = self.part.judge(self.states)
        weights = (strength - self.strength) * terms - (penalty - self.penalty) * faults
        top, count = weights.max(), len(weights)
        mass = np.exp(weights - top).cumsum()
        self.log_z += top + math.log(mass[-1] / count)
        marks = (self.random.random() + np.arange(count)) / count * mass[-1]
        self.states = self.states[mass.searchsorted(marks).clip(max=count - 1)]
        self.strength, self.penalty = strength, penalty
        self._sweep()

    def _sweep(self) -> None:
        for moves in self.groups:
            terms, faults = moves.judge(self.states)
            merits = moves.unary + self.strength * terms - self.penalty * faults
            moves.take_best(self.states, merits + self.random.gumbel(size=merits.shape))

    def _is_allowed(self) -> Array:
        return self.part.judge(self.states)[1] == 0

    def samples(self) -> Iterator[tuple[Array, Array]]:
        """Batches of states, and the logarithm of each one's weight."""
        for _ in range(_SWEEPS):
            yield self.states, np.where(self._is_allowed(), 0.0, -math.inf)
            self._sweep()
