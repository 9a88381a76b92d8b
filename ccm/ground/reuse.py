"""Most rules depend on the sizes of an instance alone, so their groundings can be used again.

A service that solves one instance at a time meets the same sizes again and again, and finds their
ground template in a cache. A chunk whose instances are all alike copies the rules of one of them.
"""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.data.containers import frozen
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.blocks import Block
from ccm.ground.build import GroundTemplate, Statement, Values, ground, start_template
from ccm.ground.context import Context
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reader, Reduce
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.language.check.program import Constraint, Declaration, Expr, Extern, Input, Score, Set, Var

_MOST_CELLS = 4_000_000
_MOST_TEMPLATES = 256
_MOST_NEW_SYMBOLS = 5_000


class Reuse:
    """Grounds the chunks of one model. Threads may share it."""

    def __init__(self, context: Context) -> None:
        self.context, program = context, context.program
        declarations = program.declarations.values()
        self.data_sets = [d for d in declarations if isinstance(d, Set) and not d.definition]
        structure = _closure(e for declared in declarations for e in _structure_of(declared))
        structure.update(program.switches)
        self.structural_inputs = [
            d for d in declarations if d in structure and isinstance(d, Input)
        ]
        self.applies = not program.mesos and not any(isinstance(d, Extern) for d in structure)
        statements: list[Statement] = [*program.terms, *program.constraints]
        self.fixed = [each for each in statements if self._is_fixed(each)]
        self.varying = [each for each in statements if each not in self.fixed]
        self._templates: dict[Hashable, tuple[GroundTemplate, int, int]] = {}
        self._lock = threading.Lock()

    def ground(
        self,
        instances: Sequence[Instance],
        given: Sequence[Values | None] | None = None,
    ) -> Problem:
        if not self.applies:
            return ground(self.context, instances, given)
        grounder = Grounder(self.context, instances)
        key = self._key(grounder)
        if key is None:
            template = start_template(grounder)
            template.add(self.fixed)
        elif len(instances) == 1:
            template = self._single(key, grounder).over(instances)
        else:
            single = self._single(key, Grounder(self.context, instances[:1]))
            template = self._copied(single, grounder)
        template.add(self.varying)
        return template.problem(given)

    def _is_fixed(self, statement: Statement) -> bool:
        """Whether the statement reads no data but what the cache's key covers."""
        if isinstance(statement, Constraint) and statement.learned:
            return False
        parts = (
            [statement] if isinstance(statement, Expr) else [statement.formula, statement.penalty]
        )
        used = _closure(filter(None, parts))
        return all(d in self.structural_inputs for d in used if isinstance(d, Input | Extern))

    def _key(self, grounder: Grounder) -> Hashable | None:
        """The sets and inputs that decide the template, if all instances have the same."""
        columns: list[Sequence[object]] = []
        for declared in self.data_sets:
            try:
                given = grounder.given_set(declared)
            except DataError:  # An error only if the set is used.
                return None
            columns += [given.members, given.read_off]
        for array in self.structural_inputs:
            columns.append([frozen(instance.get(array.name)) for instance in grounder.instances])
        key = tuple([column[0] for column in columns])
        try:
            hash(key)
            return key if all(each.count(each[0]) == len(each) for each in columns) else None
        except (TypeError, ValueError):  # An input that is a mapping cannot be hashed.
            return None

    def _single(self, key: Hashable, grounder: Grounder) -> GroundTemplate:
        """The template of one instance, from the cache if it is there."""
        template, _, symbols = self._templates.get(key, (None, 0, 0))
        # The words of every instance join the template's symbols, which must not grow for ever.
        if template and len(template.grounder.symbols.values) <= symbols + _MOST_NEW_SYMBOLS:
            return template
        template = start_template(grounder)
        template.add(self.fixed)
        if not template.lazy:
            self._keep(key, template.over([]))
        return template

    def _keep(self, key: Hashable, template: GroundTemplate) -> None:
        kept, grounder = self._templates, template.grounder
        with self._lock:
            kept[key] = template, template.cells, len(grounder.symbols.values)
            while len(kept) > _MOST_TEMPLATES or sum(c for _, c, _ in kept.values()) > _MOST_CELLS:
                del kept[next(iter(kept))]

    def _copied(self, single: GroundTemplate, grounder: Grounder) -> GroundTemplate:
        """The template of a chunk whose instances are all like the `single` one."""
        grounder.share_symbols(single.grounder)
        template = start_template(grounder)
        if single.lazy or single.ranked or single.cells * grounder.root.size > _MOST_CELLS:
            template.add(self.fixed)
            return template
        copier = _Copier(single.grounder, grounder)
        template.materialised = [copier.block(block) for block in single.materialised]
        template.add_global_constraints(each for each in self.fixed if isinstance(each, Constraint))
        return template


class _Copier:
    """Repeats the blocks of one instance for each instance of a chunk."""

    def __init__(self, single: Grounder, chunk: Grounder) -> None:
        self.copies = np.arange(chunk.root.size)
        self.table = np.empty((len(single.domains), len(self.copies)), np.intp)
        """`table[v, c]` is the id in copy c of the single instance's variable v."""
        for old, new in zip(single.variables.values(), chunk.variables.values()):
            self.table[old.ids] = new.ids.reshape(len(self.copies), len(old.ids)).T
            if new.outside_id is not None:
                self.table[old.outside_id] = new.outside_id

    def block(self, block: Block) -> Block:
        """Row r of copy c becomes row `r × copies + c`, so evaluating it gathers whole rows."""
        weight = None if block.weight is None else self.repeated(block.weight)
        instance = np.tile(self.copies, block.size)
        return Block(block.origin, self.node(block.node), instance, weight)

    def node(self, node: Node) -> Node:
        copies = len(self.copies)
        match node:
            case Const():
                return Const(self.repeated(node.constant), node.size * copies)
            case Read():
                return _Copies(node, self.table)
            case Apply():
                return replace(node, arguments=list(map(self.node, node.arguments)))
            case Merge():
                rows = [np.add.outer(each * copies, self.copies).ravel() for each in node.rows]
                return Merge(list(map(self.node, node.parts)), rows)
        assert isinstance(node, Reduce | Pick)
        counts = self.repeated(node.counts)
        inner = ragged.spans(self.repeated(ragged.starts(node.counts)), counts) * copies
        inner += np.tile(self.copies, node.size).repeat(counts)
        children = [self.node(child).take(inner) for child in node.children]
        if isinstance(node, Reduce):
            return Reduce(node.name, children[0], counts, node.span)
        return Pick(children[0], children[1], counts, node.span)

    def repeated(self, values: Array) -> Array:
        return values.repeat(len(self.copies)) if values.ndim else values


class _Copies(Read):
    """A read of `table[original].ravel()`, whose ids are only computed if someone asks.

    `table` has the shape (variables of one instance, copies).
    """

    def __init__(self, model: Read, table: Array) -> None:
        self.original, self.table = model.ids, table
        self.dtype, self.kind, self.reaches_outside = model.dtype, model.kind, model.reaches_outside
        self.size = model.size * table.shape[1]

    @cached_property
    def ids(self) -> Array:  # type: ignore[override]
        return self.table[self.original].ravel()

    def value(self, reader: Reader) -> Array:
        if len(self.original) < len(self.table):
            return super().value(reader)
        return reader.read(self.table, self.dtype).take(self.original, axis=0).ravel()

    def take(self, rows: Array) -> Read:
        row, copy = np.divmod(rows, self.table.shape[1])
        return Read(self.table[self.original[row], copy], self.dtype, self.reaches_outside)


def _structure_of(declared: Declaration) -> list[Expr]:
    """The expressions of a declaration that decide sets, indexes and which entries scores read."""
    match declared:
        case Set():
            return [*filter(None, [declared.definition]), *declared.components]
        case Input() | Var():
            return [*declared.index.expressions, *filter(None, [declared.values])]
        case Score():
            loops = *declared.index.expressions, *declared.repeat.expressions
            axes = (part for axis in declared.axes for part in (axis.expr, axis.values))
            return [*loops, *axes, *filter(None, [declared.weight, declared.default])]
    return []


def _closure(expressions: Iterable[Expr]) -> set[object]:
    """What the expressions use, and what the defaults of those inputs use."""
    used = set().union(*(expr.uses for expr in expressions))
    defaults = [each.default for each in used if isinstance(each, Input) and each.default]
    return used | _closure(defaults) if defaults else used
