"""The concave-convex procedure behind `lclr` and `indirect`.

Each example has a winner that should beat all its rivals, whose objectives include a margin:

    example     winner                      rivals
    positive    its best structure          the margin alone
    negative    0                           each structure, plus the margin
    annotated   its best gold structure     each structure, plus its number of wrong variables

With the winners fixed, the objective is a convex bound on the true one that touches it at the
present weights. So whatever lowers the bound lowers the objective.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ccm.data.ragged import Array
from ccm.inference import pipeline
from ccm.learn.latent.structures import Structures, WeightVector
from ccm.learn.latent.svm import fit_svm
from ccm.learn.structured.descent import Optimiser
from ccm.learn.structured.minibatches import MiniBatch, Parameters
from ccm.learn.task import Progress, Task

_MOST_CUTS = 25
_GAP_LEFT = 0.25
"""The bound is replaced once no more than this share of its possible fall is left."""
_CONVERGED = 1e-3
"""An epoch ends if the objective can fall by no more than this share of itself."""


@dataclass(frozen=True, eq=False)
class MarginBatch:
    """A mini-batch of one kind of example, with each one's margin and the cost of its loss."""

    kind: Literal["positive", "negative", "annotated"]
    batch: MiniBatch
    margins: Array
    costs: Array

    def winners(self, vector: WeightVector, seconds: float) -> Structures:
        """Each example's winner, as the module defines it, under the present weights."""
        if self.kind == "negative":
            return Structures.constant(np.zeros(self.batch.size), vector.width)
        problem = self.batch.problem()
        if self.kind == "annotated":
            return vector.structures(self.batch, problem, *self.batch.best_gold(problem, seconds))
        best = pipeline.solve(problem, seconds=seconds)
        return vector.structures(self.batch, problem, best.choice, best.objective)

    def rivals(self, vector: WeightVector, seconds: float) -> Structures:
        """Each example's highest-scoring rival under the present weights."""
        batch = self.batch
        if self.kind == "positive":
            return Structures.constant(self.margins, vector.width)
        problem = batch.problem()
        augmented = batch.loss_augmented(problem) if self.kind == "annotated" else problem
        best = pipeline.solve(augmented, seconds=seconds)
        return vector.structures(batch, problem, best.choice, best.objective).raised(self.margins)


class ConcaveConvex(Optimiser):
    """An epoch lowers the bound by cutting planes, and then chooses the winners again."""

    def __init__(
        self,
        task: Task,
        parameters: Parameters,
        vector: WeightVector,
        parts: Sequence[MarginBatch],
        C: float,
    ) -> None:
        self.task, self.parameters, self.batches = task, parameters, [part.batch for part in parts]
        self._vector, self._parts, self._C = vector, parts, C
        self._costs = C * np.concatenate([part.costs for part in parts])
        self._cuts = Structures.constant(np.empty(0), vector.width)
        self._owners: Array = np.empty(0, np.intp)
        self._duals: Array = np.empty(0)

    def start(self, seconds: float) -> Array:
        """Solve the examples under the present weights; gives whether each has a winner."""
        self._choose_winners(seconds)
        self._add_cuts(seconds)
        return np.isfinite(self._winners.offsets)

    def epoch(self, stage: str, random: np.random.Generator, seconds: float) -> float:
        """Run an epoch, and give the objective, divided by the number of examples."""
        vector = self._vector
        best = vector.weights
        first = least = self._objective()
        for done in range(_MOST_CUTS):
            self.task.report(Progress(stage, done, _MOST_CUTS))
            weights, lower_bound = self._minimise(random)
            if first - lower_bound <= _CONVERGED * first:
                break
            vector.move_to(weights)
            self._add_cuts(seconds)
            if (value := self._objective()) < least:
                best, least = weights, value
            if least - lower_bound <= _GAP_LEFT * (first - lower_bound):
                break
        vector.move_to(best)
        if least < first:
            self._choose_winners(seconds)
        return self._objective() / self._C / len(self._costs)

    def _choose_winners(self, seconds: float) -> None:
        found = [part.winners(self._vector, seconds) for part in self._parts]
        self._winners = Structures.stacked(found)

    def _add_cuts(self, seconds: float) -> None:
        """Add each example's best rival as a cutting plane, if it beats those already there."""
        found = Structures.stacked([part.rivals(self._vector, seconds) for part in self._parts])
        is_stronger = found.objectives(self._vector.weights) > self._strongest() + 1e-9
        new = np.flatnonzero(is_stronger & np.isfinite(self._winners.offsets))
        self._cuts = Structures.stacked([self._cuts, found.take(new)])
        self._owners = np.concatenate([self._owners, new])
        self._duals = np.concatenate([self._duals, np.zeros(len(new))])

    def _strongest(self) -> Array:
        strongest = np.full(len(self._costs), -np.inf)
        np.maximum.at(strongest, self._owners, self._cuts.objectives(self._vector.weights))
        return strongest

    def _minimise(self, random: np.random.Generator) -> tuple[Array, float]:
        # Under a time limit, an example may lose the winner that it had.
        kept = np.flatnonzero(np.isfinite(self._winners.offsets[self._owners]))
        if len(kept) < len(self._owners):
            self._cuts = self._cuts.take(kept)
            self._owners, self._duals = self._owners[kept], self._duals[kept]
        winners = self._winners.take(self._owners)
        return fit_svm(winners, self._cuts, self._owners, self._costs, self._duals, random)

    def _objective(self) -> float:
        """|w|² / 2 plus the losses. It is exact only after `_add_cuts` at the present weights."""
        weights, usable = self._vector.weights, np.isfinite(self._winners.offsets)
        shortfalls = self._strongest()[usable] - self._winners.objectives(weights)[usable]
        return float(weights @ weights / 2 + self._costs[usable] @ np.maximum(shortfalls, 0) ** 2)
