"""The weights that inference-based training learns, and the rules by which they move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.language.check.program import Score
from ccm.learn.features.rows import TableRows
from ccm.learn.features.vocabulary import Vocabulary
from ccm.learn.learned import LearnedScore, Part
from ccm.learn.local.classifiers import Linear


@dataclass(frozen=True, eq=False)
class Design:
    """A mini-batch's design matrix: its rows × only those features that occur in them.

    `columns` has the number of each of those features among all features.
    """

    matrix: sparse.csr_array
    columns: Array
    examples: Array
    """The example of each row."""

    @staticmethod
    def of(matrix: sparse.csr_array, examples: Array) -> Design:
        """From rows over all features."""
        columns, local = np.unique(matrix.indices, return_inverse=True)
        parts = matrix.data.astype(float), local.astype(matrix.indptr.dtype), matrix.indptr
        return Design(sparse.csr_array(parts, (matrix.shape[0], len(columns))), columns, examples)

    @cached_property
    def transposed(self) -> sparse.csc_array:
        """Features × rows."""
        return self.matrix.T

    def transposed_rows(self, rows: Array) -> tuple[sparse.csc_array, Array]:
        """The features that occur in these rows × the rows, and the columns of those features."""
        matrix = self.matrix
        lengths = matrix.indptr[rows + 1] - matrix.indptr[rows]
        entries = ragged.spans(matrix.indptr[rows], lengths)
        features, local = np.unique(matrix.indices[entries], return_inverse=True)
        parts = matrix.data[entries], local, np.append(0, lengths.cumsum())
        return sparse.csc_array(parts, (len(features), len(rows))), self.columns[features]


class Weights:
    """Features × classes, with the mean of the values that they have had after each step."""

    def __init__(self, features: int, classes: int) -> None:
        self.values = np.zeros((features, classes))
        self._steps = 0
        self._lag = np.zeros((features, classes))
        """Σ change × the steps before it. The mean of all steps is then values - lag / steps."""

    def apply(self, design: Design) -> Array:
        """The scores, rows × classes."""
        # Gathering first is twice as quick as multiplying into all the weights.
        return design.matrix @ self.values.take(design.columns, axis=0)

    def step(self, columns: Array, change: Array) -> None:
        """Add to the weights of these distinct features."""
        self.values[columns] += change
        self._lag[columns] += self._steps * change
        self._steps += 1

    def averaged(self) -> Array:
        """The mean over all steps so far."""
        return self.values - self._lag / max(self._steps, 1)


class PerceptronUpdate:
    """The perceptron's rule: add the gold's features, and subtract those of the wrong answer.

    Wrong rows of one mini-batch that share a feature all correct the same fault, and together they
    would overshoot. So a feature's step is divided by the square root of their number.
    """

    def __init__(self, weights: Weights, designs: Sequence[Design]) -> None:
        self.weights = weights

    def __call__(self, design: Design, counts: Array) -> None:
        """Take a step. `counts`, rows × classes, is minus the gradient of the loss."""
        rows = np.flatnonzero(counts.any(axis=1))
        wrong, columns = design.transposed_rows(rows)
        sharing = np.bincount(wrong.indices)[:, None]
        self.weights.step(columns, wrong @ counts[rows] / np.sqrt(sharing))


class AdaGradUpdate(PerceptronUpdate):
    """AdaGrad on the summed loss plus |w|² / 2C.

    A feature's part of that term is spread evenly over the mini-batches in which it occurs, so a
    step touches no other feature.
    """

    def __init__(self, weights: Weights, designs: Sequence[Design], C: float, rate: float) -> None:
        super().__init__(weights, designs)
        uses = np.bincount(np.concatenate([d.columns for d in designs]), None, len(weights.values))
        self._decay = 1 / (C * np.maximum(uses, 1))[:, None]
        self._rate = rate
        self._squares = np.zeros_like(weights.values)

    def __call__(self, design: Design, counts: Array) -> None:
        columns = design.columns
        gradient = design.transposed @ counts
        gradient -= self._decay[columns] * self.weights.values.take(columns, axis=0)
        squares = self._squares.take(columns, axis=0) + gradient * gradient
        self._squares[columns] = squares
        self.weights.step(columns, self._rate * gradient / np.sqrt(squares + 0.01))


class LinearScore:
    """A learned score as one matrix of weights: for each value of `per`, features and a bias."""

    def __init__(self, rows: TableRows) -> None:
        assert isinstance(rows.table, Score) and rows.axes
        self.score = rows.table
        parts = {
            values: Part(Vocabulary.of(rows.of(values).features), ()) for values in rows.groups
        }
        self._blank = LearnedScore(parts, rows.axes)
        ends = np.cumsum([0, *(part.vocabulary.width + 1 for part in parts.values())])
        self._first = dict(zip(parts.values(), ends.tolist()))
        self.weights = Weights(ends[-1], self._blank.width)

    def features(self, grounder: Grounder) -> tuple[sparse.csr_array, Array]:
        """The entries of the score's index × all features, and each entry's instance."""
        frame = ground_index(grounder, self.score).frame
        assert frame
        width = len(self.weights.values)
        blocks, order = [sparse.csr_array((0, width), dtype=np.float32)], [np.empty(0, np.intp)]
        for part, rows, encoded in self._blank.encoded(grounder, self.score, frame):
            bias = sparse.csr_array(np.ones((len(rows), 1), np.float32))
            own = sparse.hstack([encoded.matrix, bias], format="csr")
            shifted = own.data, own.indices + self._first[part], own.indptr
            blocks.append(sparse.csr_array(shifted, (len(rows), width)))
            order.append(rows)
        return sparse.vstack(blocks, format="csr")[np.concatenate(order).argsort()], frame.instance

    def learned(self, weights: Array) -> LearnedScore:
        """The table that these weights give."""
        parts = {}
        for values, part in self._blank.parts.items():
            own = weights[self._first[part] :][: part.vocabulary.width + 1]
            parts[values] = Part(part.vocabulary, [Linear.of(own[:-1], own[-1])])
        return LearnedScore(parts, self._blank.axes)
