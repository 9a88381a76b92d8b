"""Mesos: predictions of several values at once, which shrink domains and reward agreement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.nesting import flatten
from ccm.data.predictions import Prediction, read_predictions, top
from ccm.data.ragged import Array
from ccm.errors import DataError, show, suggestion
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.nodes import Const, Node, Read, Reduce, call, merge
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.indexes import Index, ground_index
from ccm.ground.scores import finite_weight, missing_table
from ccm.ground.sets import ground_set
from ccm.language.check.program import (
    Aggregate,
    Expr,
    Meso,
    Var,
    unguarded_entries,
    variable_at_constant_index,
)

_LONGEST_CONJUNCTION = 8


@dataclass(frozen=True, eq=False)
class Member:
    """One expression after `on`, in the rows where it is not left out."""

    expr: Expr
    frame: Frame
    slots: Array
    """Where each row stands among all the values that the meso's indices predict."""

    @property
    def variable(self) -> Var | None:
        return variable_at_constant_index(self.expr)


@dataclass(frozen=True, eq=False)
class MesoSite:
    """A meso over a chunk, before its predictions are read. `frame` has a row for each index."""

    meso: Meso
    index: Index
    frame: Frame
    members: Sequence[Member]
    widths: Array
    """How many values each index predicts, those left out included."""

    def read_predictions(self, instances: Sequence[Any]) -> list[list[Prediction]]:
        layout = self.index.layout
        tables = [instance.get(self.meso.name) for instance in instances]
        for number in np.unique(self.frame.instance).tolist():
            if tables[number] is None and not self.meso.optional:
                raise missing_table(self.meso, instances[number])
        entries = flatten(layout, tables)
        predictions: list[list[Prediction]] = []
        owners = self.frame.instance.tolist()
        for number, slot, width in zip(owners, self.index.slots.tolist(), self.widths.tolist()):
            try:
                listed = [] if tables[number] is None else entries[slot]
                predictions.append(read_predictions(listed, width))
            except ValueError as error:
                raise DataError(f"`{layout.place(slot)}` {error}", self.meso.span) from None
        return predictions

    def ground_members(self, grounder: Grounder) -> tuple[Node, Array]:
        """All members as one node, and its row for each slot or -1."""
        nodes = [grounder.node(member.expr, member.frame) for member in self.members]
        sizes = np.array([node.size for node in nodes])
        rows = np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])
        row_of = np.full(self.widths.sum(), -1)
        for member, member_rows in zip(self.members, rows):
            row_of[member.slots] = member_rows
        return merge(nodes, rows, grounder.symbols), row_of


def meso_site(grounder: Grounder, meso: Meso) -> MesoSite:
    grounder = grounder.for_statement(f"the meso `{meso.name}`", meso.span)
    index = ground_index(grounder, meso)
    frame = index.frame
    assert frame
    expanded = [_expanded(grounder, member, frame) for member in meso.members]
    widths = np.sum([counts for _, _, counts in expanded], axis=0)
    members, first = [], ragged.starts(widths)
    for expr, inner, counts in expanded:
        present = _present(grounder, expr, inner)
        members.append(Member(expr, inner.take(present), ragged.spans(first, counts)[present]))
        first = first + counts
    return MesoSite(meso, index, frame, members, widths)


def _expanded(grounder: Grounder, member: Expr, frame: Frame) -> tuple[Expr, Frame, Array]:
    if isinstance(member, Aggregate) and member.operator == "list":
        inner = grounder.expand(member.loop, frame)
        return member.body, inner, np.bincount(inner.rows_in(frame), minlength=frame.size)
    return member, frame, np.ones(frame.size, np.intp)


def _present(grounder: Grounder, expr: Expr, frame: Frame) -> Array:
    """The rows in which the member reads no variable array outside its entries."""
    rows = np.arange(frame.size)
    for entry in unguarded_entries(expr):
        assert isinstance(entry.declaration, Var)
        live = frame.take(rows)
        indices = [grounder.constant(index, live) for index in entry.indices]
        rows = rows[
            grounder.variables[entry.declaration].index.entries(live.instance, indices) >= 0
        ]
    return rows


def predicted_options(
    grounder: Grounder, site: MesoSite, predictions: list[list[Prediction]]
) -> Iterator[tuple[Array, Array]]:
    """Pairs of a variable and an option that this meso leaves in its domain."""
    meso, symbols = site.meso, grounder.symbols
    chosen = [top(listed, meso.domains, meso.ties) for listed in predictions]
    owner = ragged.owners(site.widths)
    rank = ragged.spans(0, site.widths)
    for member in site.members:
        if meso.domains == 0 or member.variable is None or not member.frame.size:
            continue
        read = grounder.node(member.expr, member.frame)
        assert isinstance(read, Read)
        places = zip(owner[member.slots].tolist(), rank[member.slots].tolist())
        votes = [
            (row, prediction.values[k])
            for row, (index_row, k) in enumerate(places)
            for prediction in chosen[index_row]
            if prediction.values[k] is not None
        ]
        rows = np.array([row for row, _ in votes], np.intp)
        values = symbols.pack([value for _, value in votes])
        declared = grounder.variables[member.variable].values.take(member.frame.instance[rows])
        options = declared.position(values, symbols)
        if options.min(initial=0) < 0:
            wrong = int(options.argmin())
            where = site.index.layout.place(site.index.slots[owner[member.slots[rows[wrong]]]])
            value, title = votes[wrong][1], member.variable.values.span.text
            hint = suggestion(value, declared.members(wrong, symbols))
            message = f"`{where}` predicts {show(value)}, which is not in `{title}`{hint}"
            raise DataError(message, meso.span)
        yield read.ids[rows], options
        if meso.keep:
            yield _kept(grounder, meso.keep, member.variable, np.unique(read.ids[rows]))


def _kept(grounder: Grounder, keep: Expr, variable: Var, ids: Array) -> tuple[Array, Array]:
    instance = grounder.domains.instance[ids]
    sets = ground_set(grounder, keep, grounder.root).take(instance)
    counts = ragged.full(sets.count, len(ids))
    declared = grounder.variables[variable].values.take(instance.repeat(counts))
    options = declared.position(sets.flatten(len(ids)), grounder.symbols)
    return ids.repeat(counts)[options >= 0], options[options >= 0]


Run = tuple[tuple[int, ...], tuple[Any, ...]]
"""Positions among an index's members, and their values."""


def reward_blocks(
    grounder: Grounder, site: MesoSite, predictions: list[list[Prediction]]
) -> Iterator[Block]:
    return (block for block, _, _ in supported_rewards(grounder, site, predictions))


def supported_rewards(
    grounder: Grounder, site: MesoSite, predictions: list[list[Prediction]]
) -> Iterator[tuple[Block, Array, Sequence[list[Prediction]]]]:
    """Each block, with its rows' weights and the predictions whose confidences each row earns."""
    meso, frame, symbols = site.meso, site.frame, grounder.symbols
    if meso.constraints == 0 or not frame.size:
        return
    members, row_of = site.ground_members(grounder)
    weight = finite_weight(grounder, meso.weight, frame)
    ignored = ground_set(grounder, meso.ignore, grounder.root) if meso.ignore else None
    by_length = defaultdict(list)
    all_rows, ends = row_of.tolist(), site.widths.cumsum().tolist()
    for row, (listed, start, end) in enumerate(zip(predictions, [0, *ends], ends)):
        rows = all_rows[start:end]
        present = tuple(k for k, member_row in enumerate(rows) if member_row >= 0)
        ignore = set(ignored.members(frame.instance[row], symbols)) if ignored else set()
        for (positions, values), own in _supporters(meso, listed, present).items():
            if not ignore.issuperset(values):
                by_length[len(values)].append((row, [rows[k] for k in positions], values, own))
    origin = Origin("meso", meso.name, meso.span)
    for _, runs in sorted(by_length.items()):
        index_rows, member_rows, predicted, supporters = zip(*runs)
        at = np.array(index_rows)
        node = _agreement(grounder, members, np.array(member_rows), predicted)
        rewards = np.array([sum([each.confidence for each in own]) for own in supporters])
        weights = ragged.full(ragged.pick(weight, at), len(at))
        block = Block(origin, node, frame.instance[at], rewards * weights, frame, at)
        yield block, weights, supporters


def unweighted_rewards(grounder: Grounder, meso: Meso) -> Iterator[Block]:
    """The meso's rewards as they would be with a weight of 1."""
    site = replace(meso_site(grounder, meso), meso=replace(meso, weight=None))
    return reward_blocks(grounder, site, site.read_predictions(grounder.instances))


def _supporters(
    meso: Meso, listed: list[Prediction], present: tuple[int, ...]
) -> dict[Run, list[Prediction]]:
    """The predictions whose confidences each run of members earns by taking its values."""
    chosen = top(listed, meso.constraints, meso.ties)
    supporters: dict[Run, list[Prediction]] = defaultdict(list)
    if meso.parts is False:
        for each in chosen:
            supporters[present, tuple(each.values[k] for k in present)].append(each)
        return supporters
    for length in range(1, len(present) + 1):
        for start in range(len(present) - length + 1) if _has_length(meso, length) else ():
            positions = present[start : start + length]
            for number, each in enumerate(listed):
                run = positions, tuple([each.values[k] for k in positions])
                # Only a top prediction creates a run; a later one adds to a run that it shares.
                if number < len(chosen) or run in supporters:
                    supporters[run].append(each)
    return supporters


def _has_length(meso: Meso, length: int) -> bool:
    return isinstance(meso.parts, bool) or length in meso.parts


def _agreement(
    grounder: Grounder, members: Node, rows: Array, predicted: Sequence[tuple[Any, ...]]
) -> Node:
    """Whether the members `rows[k]` all equal `predicted[k]`. `rows` is (runs, run length)."""
    size, length = rows.shape
    values = grounder.symbols.pack([value for run in predicted for value in run]).reshape(
        rows.shape
    )
    if length > _LONGEST_CONJUNCTION:
        matches = call("==", members.take(rows.ravel()), Const(values.ravel(), rows.size))
        return Reduce("and", matches, np.full(size, length))
    tests = [call("==", members.take(r), Const(v, size)) for r, v in zip(rows.T, values.T)]
    return tests[0] if length == 1 else call("and", *tests)
