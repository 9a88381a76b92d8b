"""The index of a declaration, over a chunk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ccm.data.layout import Dimension, Layout
from ccm.data.ragged import Array
from ccm.ground.frame import Frame
from ccm.ground.sets import ground_set
from ccm.language.check.program import Expr, Input, Meso, Named, Score, Set, Var

if TYPE_CHECKING:
    from ccm.ground.expressions import Grounder


@dataclass(frozen=True, eq=False)
class Index:
    """A layout, and which of its slots the `where` keeps: its entries, numbered from 0."""

    layout: Layout
    kept: Array | None
    """The slot of each entry; None if all are kept."""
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
    layout = Layout(declared.name, [], grounder.root.size, grounder.symbols)
    layout = extended(grounder, layout, [binder.set for binder in loop.binders])
    if not loop.is_filtered:
        needs_rows = isinstance(declared, Score | Meso)
        return Index(layout, None, grounder.expand(loop, grounder.root) if needs_rows else None)
    frame = grounder.expand(loop, grounder.root)
    kept = layout.slots(frame.instance, [frame.column(binder) for binder in loop.binders])
    return Index(layout, kept, frame)


def extended(grounder: Grounder, layout: Layout, sets: Sequence[Expr]) -> Layout:
    """The layout with one more dimension for each set."""
    layout = replace(
        layout, dimensions=[*layout.dimensions, *(_dimension(grounder, s) for s in sets)]
    )
    if layout.sizes:
        grounder.budget.hold(np.multiply.reduce(layout.sizes, dtype=float).sum())
    return layout


def _dimension(grounder: Grounder, expr: Expr) -> Dimension:
    sets = ground_set(grounder, expr, grounder.root)
    declared = expr.declaration if isinstance(expr, Named) else None
    if isinstance(declared, Set):
        given = None if declared.definition else grounder.given_set(declared)
        return Dimension(declared.name, sets, given)
    return Dimension("{false, true}" if expr.type.member.kind == "bool" else expr.span.text, sets)
