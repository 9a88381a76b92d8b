"""Assignments as sparse vectors, so that their objectives are known under any weights."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.learn.structured.gradients import Gradients
from ccm.learn.structured.minibatches import SCALARS, MiniBatch, Parameters
from ccm.learn.structured.weights import Design


@dataclass(frozen=True, eq=False)
class Structures:
    """Row r has the objective `vectors[r] @ weights + offsets[r]`; -inf stands for no structure."""

    vectors: sparse.csr_array
    offsets: Array

    @staticmethod
    def constant(offsets: Array, width: int) -> Structures:
        """Rows that no weight changes."""
        return Structures(sparse.csr_array((len(offsets), width)), offsets)

    @staticmethod
    def stacked(parts: Sequence[Structures]) -> Structures:
        """The rows of all parts, one after another."""
        vectors = sparse.vstack([part.vectors for part in parts], format="csr")
        return Structures(vectors, np.concatenate([part.offsets for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Array) -> Structures:
        """These rows, in this order."""
        return Structures(self.vectors[rows], self.offsets[rows])

    def raised(self, margins: Array) -> Structures:
        """With a margin added to each objective."""
        return replace(self, offsets=self.offsets + margins)

    def objectives(self, weights: Array) -> Array:
        """Each row's objective."""
        return self.vectors @ weights + self.offsets


class WeightVector:
    """All of a model's weights as one vector."""

    def __init__(self, parameters: Parameters) -> None:
        self._tables = {name: weights.values for name, weights in parameters.weights.items()}
        ends = np.cumsum([0, *(table.size for table in self._tables.values())]).tolist()
        self._first, self.width = dict(zip(self._tables, ends)), ends[-1]
        self.weights: Array = np.zeros(self.width)

    def move_to(self, weights: Array) -> None:
        """Give the model these weights."""
        self.weights = weights
        for name, table in self._tables.items():
            table[:] = weights[self._first[name] :][: table.size].reshape(table.shape)

    def structures(
        self, batch: MiniBatch, problem: Problem, choice: Array, objective: Array
    ) -> Structures:
        """A row for each example, from its assignment's objective under the present weights."""
        gradients = batch.gradients(problem, (choice, 1.0 * np.isfinite(objective)))
        cells = [
            self._of_scalars(gradients, batch.parameters.scalars)
            if name == SCALARS
            else self._of_score(name, design, batch.by_row(gradients, name), batch.size)
            for name, design in batch.designs.items()
        ]
        examples, columns, values = map(np.concatenate, zip(*cells))
        vectors = sparse.csr_array((values, (examples, columns)), (batch.size, self.width))
        return Structures(vectors, objective - vectors @ self.weights)

    def _of_score(
        self, name: str, design: Design, counts: Array, size: int
    ) -> tuple[Array, Array, Array]:
        """(example, weight, value) entries of the vectors, from the counts, rows × classes."""
        width = counts.shape[1]
        rows, classes = counts.nonzero()
        places = ragged.owners(np.diff(design.starts))[rows] * width + classes, rows
        selected = sparse.csr_array((counts[rows, classes], places), (size * width, len(counts)))
        sums = (selected @ design.matrix(len(self._tables[name]))).tocoo()
        examples, classes = np.divmod(sums.row, width)
        features = sums.col.astype(np.intp)
        return examples, self._first[name] + features * width + classes, sums.data

    def _of_scalars(self, gradients: Gradients, names: Iterable[str]) -> tuple[Array, Array, Array]:
        slopes = np.column_stack([gradients[name] for name in names])
        examples, columns = slopes.nonzero()
        return examples, self._first[SCALARS] + columns, slopes[examples, columns]
