"""The index of a declaration, over a chunk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ccm.data.layout import Cells, Dimension, Layout
from ccm.data.ragged import Array
from ccm.errors import LimitError
from ccm.ground.frame import Frame
from ccm.ground.sets import ground_set
from ccm.language.check.advice import CANDIDATE_PAIRS
from ccm.language.check.program import Expr, Input, Meso, Named, Score, Set, Var

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder

SPARSE_FROM = 10_000
"""An index is sparse if its combinations exceed its entries `SPARSITY` times, and by this many."""
SPARSITY = 4
_MOST_COMBINATIONS = 2.0**56


@dataclass(frozen=True, eq=False)
class Index:
    """A layout, and which of its slots the `where` keeps: its entries, numbered from 0."""

    layout: Layout
    kept: Array | None
    """The slot of each entry; None if all are kept, as they are in a sparse layout."""
    frame: Frame | None

    @property
    def size(self) -> int:
        return self.layout.total if self.kept is None else len(self.kept)

    @cached_property
    def slots(self) -> Array:
        return np.arange(self.size) if self.kept is None else self.kept

    @cached_property
    def entry_at(self) -> Array:
        """The entry in each slot or -1, of shape (slots + 1,), so that the slot -1 gives -1 too."""
        entries = np.full(self.layout.total + 1, -1)
        entries[self.slots] = np.arange(self.size)
        return entries

    @cached_property
    def is_kept(self) -> Array | None:
        return None if self.kept is None else self.entry_at[:-1] >= 0

    def entries(self, instance: Array, indices: Sequence[Array]) -> Array:
        """The entry at each row's indices, or -1."""
        slots = self.layout.slots(instance, indices)
        return slots if self.kept is None else self.entry_at.take(slots)


def ground_index(grounder: Grounder, declared: Input | Var | Score | Meso) -> Index:
    if declared not in grounder.indexes:
        own = grounder.for_statement(f"the index of `{declared.name}`", declared.span)
        grounder.indexes[declared] = _index(own, declared)
    return grounder.indexes[declared]


def _index(grounder: Grounder, declared: Input | Var | Score | Meso) -> Index:
    loop = declared.index
    dimensions = [_dimension(grounder, binder.set) for binder in loop.binders]
    layout = Layout(declared.name, dimensions, grounder.root.size, grounder.symbols)
    combinations, most = _size(layout), grounder.limits.max_cells
    may_be_sparse = loop.is_filtered and len(dimensions) > 1 and combinations < _MOST_COMBINATIONS
    if dimensions and not may_be_sparse:
        grounder.budget.hold(combinations, f"; {CANDIDATE_PAIRS}" if len(dimensions) > 1 else "")
    if not loop.is_filtered:
        needs_rows = isinstance(declared, Score | Meso)
        return Index(layout, None, grounder.expand(loop, grounder.root) if needs_rows else None)
    frame = grounder.expand(loop, grounder.root)
    kept = layout.slots(frame.instance, [frame.column(binder) for binder in loop.binders])
    if not may_be_sparse or combinations <= min(SPARSITY * len(kept) + SPARSE_FROM, most):
        return Index(layout, kept, frame)
    cells = Cells(layout, kept, most)
    if isinstance(declared, Var):
        _require_keys(declared, cells)
    return Index(replace(layout, cells=cells), None, frame)


def _require_keys(variable: Var, cells: Cells) -> None:
    """Values that are too many for their full form must make objects that JSON can hold."""
    for instance in np.flatnonzero(~cells.fits).tolist():
        for dimension in cells.among.dimensions:
            members = dimension.sets.members(instance, cells.among.symbols)
            if set(map(type, members)) not in ({int}, {str}):
                raise LimitError(
                    f"the values of `{variable.name}` would have "
                    f"{cells.among.counts[instance]:,} places, past the limit max_cells = "
                    f"{cells.most_places:,}, and the members of `{dimension.title}` cannot be the "
                    f"keys of an object; {CANDIDATE_PAIRS} as its index",
                    variable.span,
                )


def _size(layout: Layout) -> float:
    """The number of slots, which may be past the range of integers."""
    cells = layout.cells
    factors = [cells.counts, *layout.sizes[cells.depth :]] if cells else layout.sizes
    return float(np.multiply.reduce(factors, dtype=float).sum())


def extended(grounder: Grounder, layout: Layout, sets: Sequence[Expr]) -> Layout:
    """The layout with one more dimension for each set."""
    layout = replace(
        layout, dimensions=[*layout.dimensions, *(_dimension(grounder, s) for s in sets)]
    )
    if layout.sizes:
        grounder.budget.hold(_size(layout))
    return layout


def _dimension(grounder: Grounder, expr: Expr) -> Dimension:
    sets = ground_set(grounder, expr, grounder.root)
    declared = expr.declaration if isinstance(expr, Named) else None
    if isinstance(declared, Set):
        given = None if declared.definition else grounder.given_set(declared)
        return Dimension(declared.name, sets, given)
    return Dimension("{false, true}" if expr.type.member.kind == "bool" else expr.span.text, sets)
