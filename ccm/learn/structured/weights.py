"""The weights that inference-based training learns, and the rules by which they move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ccm.core import native
from ccm.data.ragged import Array
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.language.check.program import Score
from ccm.learn.features.rows import TableRows
from ccm.learn.features.vocabulary import Vocabulary
from ccm.learn.learned import LearnedScore, LearnedTable, Part, Table
from ccm.learn.local.classifiers import Linear


@dataclass(frozen=True, eq=False)
class Design:
    """A mini-batch's rows of features."""

    rows: tuple[Array, Array, Array]
    """As in a CSR matrix: where each starts, the features, and their amounts."""
    starts: Array
    """Of each example's rows, and then their end."""

    @staticmethod
    def of(matrix: sparse.csr_array, starts: Array) -> Design:
        """From all rows, and where the examples' start among them."""
        parts = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        return Design((*parts, matrix.data.astype(np.float32, copy=False)), starts)

    def part(self, first: int, end: int) -> Design:
        """That of these examples. It shares the memory."""
        starts = self.starts[first : end + 1]
        own = self.rows[0][starts[0] : starts[-1] + 1]
        features, amounts = (each[own[0] : own[-1]] for each in self.rows[1:])
        return Design((own - own[0], features, amounts), starts - starts[0])

    def matrix(self, width: int) -> sparse.csr_array:
        """Rows × all features."""
        return sparse.csr_array(self.rows[::-1], (self.starts[-1], width))


class Weights:
    """Features × classes, with the mean of the values that they have had after each step."""

    def __init__(self, features: int, classes: int) -> None:
        self.values = np.zeros((features, classes))
        self._steps = 0
        self._lag = np.zeros((features, classes))
        """Σ change × the steps before it. The mean of all steps is then values - lag / steps."""

    def apply(self, design: Design) -> Array:
        """The scores, rows × classes."""
        scores = np.empty((design.starts[-1], self.values.shape[1]))
        native.apply_weights(design.rows, self.values, scores)
        return scores

    def next_step(self) -> tuple[Array, Array, int]:
        """What the core changes in a step, and how many came before it."""
        self._steps += 1
        return self.values, self._lag, self._steps - 1

    def averaged(self) -> Array:
        """The mean over all steps so far."""
        return self.values - self._lag / max(self._steps, 1)


class PerceptronUpdate:
    """The perceptron's rule: add the gold's features, and subtract those of the wrong answer."""

    def __init__(self, weights: Weights, designs: Sequence[Design]) -> None:
        self.weights = weights

    def __call__(self, design: Design, gradient: Array) -> None:
        """Take a step against the gradient of the loss, which is rows × classes."""
        is_damped = len(design.starts) > 2  # It has several examples.
        native.perceptron_step(design.rows, gradient, *self.weights.next_step(), is_damped)


class AdaGradUpdate(PerceptronUpdate):
    """AdaGrad on the summed loss plus |w|² / 2C.

    A feature's part of that term is spread evenly over the mini-batches in which it occurs, so a
    step touches no other feature.
    """

    def __init__(self, weights: Weights, designs: Sequence[Design], C: float, rate: float) -> None:
        super().__init__(weights, designs)
        uses = np.zeros(len(weights.values))
        for design in designs:
            uses[design.rows[1]] += 1
        self._state = np.zeros_like(weights.values), 1 / (C * np.maximum(uses, 1)), rate

    def __call__(self, design: Design, gradient: Array) -> None:
        native.adagrad_step(design.rows, gradient, *self.weights.next_step(), *self._state)


class LinearTable:
    """A learned table as one matrix of weights: for each value of `per`, features and a bias."""

    def __init__(self, table: Table, blank: LearnedTable) -> None:
        self.table, self._blank, parts = table, blank, blank.parts
        ends = np.cumsum([0, *(part.vocabulary.width + 1 for part in parts.values())])
        self._first = dict(zip(parts.values(), ends.tolist()))
        self.weights = Weights(ends[-1], self._blank.width)

    def features(self, grounder: Grounder) -> Design:
        """A row for each entry of the table's index."""
        frame = ground_index(grounder, self.table).frame
        assert frame
        width = len(self.weights.values)
        blocks, order = [sparse.csr_array((0, width), dtype=np.float32)], [np.empty(0, np.intp)]
        for part, rows, encoded in self._blank.encoded(grounder, self.table, frame):
            bias = sparse.csr_array(np.ones((len(rows), 1), np.float32))
            own = sparse.hstack([encoded.matrix, bias], format="csr")
            shifted = own.data, own.indices + self._first[part], own.indptr
            blocks.append(sparse.csr_array(shifted, (len(rows), width)))
            order.append(rows)
        matrix = sparse.vstack(blocks, format="csr")
        matrix = matrix[np.concatenate(order).argsort()] if len(self._first) > 1 else matrix
        return Design.of(matrix, frame.instance.searchsorted(np.arange(grounder.root.size + 1)))

    def learned(self, weights: Array, run: int = 0) -> LearnedTable:
        """The table that these weights give. `run` is as in `Linear`."""
        parts = {}
        for values, part in self._blank.parts.items():
            own = weights[self._first[part] :][: part.vocabulary.width + 1]
            parts[values] = Part(part.vocabulary, [Linear.of(own[:-1], own[-1], run)])
        return replace(self._blank, parts=parts)


class LinearScore(LinearTable):
    """A score, whose weights start at 0."""

    def __init__(self, rows: TableRows) -> None:
        assert isinstance(rows.table, Score) and rows.axes
        parts = {
            values: Part(Vocabulary.of(rows.of(values).features), ()) for values in rows.groups
        }
        super().__init__(rows.table, LearnedScore(parts, rows.axes))
