"""Learned scores and mesos, and their tables for a chunk of instances."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.nesting import nest, objects
from ccm.data.ragged import Array
from ccm.errors import DataError, show
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.indexes import extended, ground_index
from ccm.ground.mesos import meso_site
from ccm.ground.sets import ground_set
from ccm.ground.variables import declare_variables
from ccm.language.check.program import Aggregate, Expr, Learn, Meso, Program, Score, Set
from ccm.learn.features.extraction import extract
from ccm.learn.features.vocabulary import Encoded, Vocabulary
from ccm.learn.local.classifiers import Classifier

Values = tuple[Any, ...]
Table = Score | Meso

_ROWS_AT_ONCE = 100_000
_CELLS_AT_ONCE = 4_000_000


def learned_tables(program: Program) -> list[Table]:
    """The scores and mesos that have a `learn` clause."""
    tables: list[Table] = [*program.scores, *program.mesos]
    return [table for table in tables if table.learn]


def clause_of(table: Table) -> Learn:
    """The `learn` clause of a table that has one."""
    assert table.learn
    return table.learn


def least_listed(meso: Meso) -> int | None:
    """How many predictions the meso's options can use; None for all."""
    counts = meso.domains, meso.constraints
    return None if None in counts else max(count or 1 for count in counts)


def generator_sets(meso: Meso) -> Iterator[Expr]:
    """The sets that the generators among a meso's members run over."""
    for part in (part for member in meso.members for part in member.walk()):
        if isinstance(part, Aggregate) and part.operator == "list":
            yield from (binder.set for binder in part.loop.binders)


def data_sets(expr: Expr) -> Iterator[Set]:
    """The sets from the data that an expression reads, also through other sets."""
    for used in expr.uses:
        if isinstance(used, Set):
            yield from data_sets(used.definition) if used.definition else [used]


def groups_of(grounder: Grounder, learn: Learn, frame: Frame) -> Iterator[tuple[Values, Array]]:
    """Each combination of values of the names after `per`, and its rows."""
    if not frame.size:
        return
    if not learn.per:
        yield (), np.arange(frame.size)
        return
    columns = [ragged.full(grounder.constant(name, frame), frame.size) for name in learn.per]
    firsts, groups = ragged.group(*columns)
    values = zip(*(grounder.symbols.unpack(column[firsts]) for column in columns))
    yield from zip(values, rows_by_group(groups, len(firsts)))


def rows_by_group(groups: Array, count: int) -> list[Array]:
    """For each group from 0 to `count` - 1, the places in `groups` that hold it, rising."""
    ends = np.bincount(groups, minlength=count).cumsum()[:-1]
    return np.split(groups.argsort(kind="stable"), ends)


def axes_of(grounder: Grounder, score: Score, known: Sequence[Values] | None) -> tuple[Values, ...]:
    """The members of each axis. They must be the same in all instances, and as `known` earlier."""
    axes = []
    for number, axis in enumerate(score.axes):
        sets = ground_set(grounder, axis.values, grounder.root)
        instances = range(1 if sets.is_shared else grounder.root.size)
        found = {tuple(sets.members(instance, grounder.symbols)) for instance in instances}
        if len(found | ({known[number]} if known else set())) > 1:
            raise DataError(
                f"the axis `{axis.values.span.text}` of the learned score `{score.name}` must be "
                "the same in all instances, in the same order; where it changes, index the score "
                "by it, as in `score arc[m in Words, h in Nodes] on head[m] == h`",
                axis.expr.span,
            )
        axes.append(found.pop())
    return tuple(axes)


@dataclass(frozen=True, eq=False)
class Part:
    """What is learned for one value of `per`. Its classes are its classifiers', in order."""

    vocabulary: Vocabulary
    classifiers: Sequence[Classifier]


@dataclass(frozen=True, eq=False)
class LearnedTable:
    """A table's parts, by the values of the names after `per`."""

    parts: Mapping[Values, Part]

    @property
    def width(self) -> int:
        """The number of classes."""
        raise NotImplementedError

    def predict(self, grounder: Grounder, table: Any) -> list[Any]:
        """Each instance's table, in the form of the data."""
        raise NotImplementedError

    def encoded(
        self, grounder: Grounder, table: Table, frame: Frame
    ) -> Iterator[tuple[Part, Array, Encoded]]:
        """The frame in pieces that bound memory. Each is a part, its rows, and their features."""
        learn = clause_of(table)
        step = max(1, min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(self.width, 1)))
        for start in range(0, frame.size, step):
            piece = frame.take(np.arange(start, min(start + step, frame.size)))
            features = extract(grounder, learn, piece)
            for values, rows in groups_of(grounder, learn, piece):
                part = self._part(table, values)
                own = features if len(rows) == piece.size else features.take(rows)
                yield part, rows + start, part.vocabulary.encode(own)

    def _part(self, table: Table, values: Values) -> Part:
        if values not in self.parts:
            learn = clause_of(table)
            bound = ", ".join(f"{n.span.text} = {show(v)}" for n, v in zip(learn.per, values))
            raise DataError(f"`{table.name}` had no training row with {bound}", learn.span)
        return self.parts[values]


@dataclass(frozen=True, eq=False)
class LearnedScore(LearnedTable):
    """A score, whose classes are the combinations of its axes' members, in row-major order."""

    axes: tuple[Values, ...]

    @property
    def width(self) -> int:
        return math.prod(map(len, self.axes))

    def predict(self, grounder: Grounder, table: Score) -> list[Any]:
        grounder = grounder.for_statement(f"the score `{table.name}`", table.span)
        axes_of(grounder, table, self.axes)
        index = ground_index(grounder, table)
        assert index.frame
        layout = extended(grounder, index.layout, [axis.values for axis in table.axes])
        entries = np.zeros((index.layout.total, self.width))
        for part, rows, features in self.encoded(grounder, table, index.frame):
            entries[index.slots[rows]] = np.hstack([c.scores(features) for c in part.classifiers])
        flat = entries.reshape(-1)
        if layout.cells:
            # `Model.predict` gives arrays wherever they are within the limit.
            if layout.instances > 1 or layout.full.total > grounder.limits.max_cells:
                return objects(index.layout, entries.reshape(-1, *map(len, self.axes)).tolist())
            flat = np.zeros(layout.full.total)
            flat[layout.full_slots], layout = entries.reshape(-1), layout.full
        shapes = zip(*(size.tolist() for size in layout.sizes))
        spans = zip(layout.offsets.tolist(), layout.counts.tolist(), shapes)
        return [flat[start : start + count].reshape(shape) for start, count, shape in spans]


@dataclass(frozen=True, eq=False)
class LearnedMeso(LearnedTable):
    """A learned meso. Its classes are joint values of the members, with None for those left out."""

    classes: tuple[Values, ...]

    @property
    def width(self) -> int:
        return len(self.classes)

    @cached_property
    def _lengths(self) -> Array:
        return np.array(list(map(len, self.classes)))

    def predict(self, grounder: Grounder, table: Meso) -> list[Any]:
        grounder.variables, grounder.domains = declare_variables(grounder)
        site = meso_site(grounder, table)
        entries: list[Any] = [None] * site.index.layout.total
        for part, rows, features in self.encoded(grounder, table, site.frame):
            confidences = part.classifiers[0].confidences(features, least_listed(table))
            listed = self.listed(confidences, site.widths[rows])
            for slot, predictions in zip(site.index.slots[rows].tolist(), listed):
                entries[slot] = predictions
        return nest(site.index.layout, entries)

    def listed(self, confidences: sparse.csr_array, widths: Array) -> list[list[Any]]:
        """Each row's predictions of the right length, the most confident first."""
        rows, classes = ragged.owners(np.diff(confidences.indptr)), confidences.indices
        order = np.lexsort((classes, -confidences.data, rows))
        order = order[(self._lengths[classes] == widths[rows])[order]]
        pairs = [
            [list(self.classes[number]), confidence]
            for number, confidence in zip(classes[order].tolist(), confidences.data[order].tolist())
        ]
        ends = np.bincount(rows[order], minlength=len(widths)).cumsum().tolist()
        return [pairs[start:end] for start, end in zip([0, *ends], ends)]
