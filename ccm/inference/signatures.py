"""A digest of all that decides an instance's answer, except the finite values of its unary scores.

It covers the variables and their values, which options are forbidden, the global constraints, and
every row of the hard rules and of the terms over several variables.
"""

from __future__ import annotations

import hashlib
import math

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ground.evaluate.operations import OPERATIONS
from ccm.ground.factors import node_factors
from ccm.ground.problem import Problem


def signatures(problem: Problem, wanted: Array) -> dict[int, bytes]:
    """For the instances in a mask, less those with a rule that cannot be spelled out."""
    if problem.lazy:
        return {}
    writer = _Writer(problem, wanted)
    problem = problem.only(wanted)
    for block in problem.coupling():
        writer.write(f"hard {block.is_hard}", block.instance, block.instance * 0)
        if block.weight is not None:
            writer.write("weight", block.instance, block.weight)
        writer.node(block.node, block.instance)
    for constraint in problem.global_constraints:
        writer.global_constraint(constraint)
    return {
        number: hashlib.blake2b(b"".join(pieces), digest_size=32).digest()
        for number, pieces in writer.pieces.items()
        if not writer.is_opaque[number]
    }


class _Writer:
    def __init__(self, problem: Problem, wanted: Array) -> None:
        self.domains = domains = problem.domains
        self.pieces: dict[int, list[bytes]] = {n: [] for n in wanted.nonzero()[0].tolist()}
        self.is_opaque = np.zeros(problem.instances, bool)
        self.local = np.zeros(len(domains), np.int64)
        """Each variable's number, whatever else is in the chunk."""
        for number, array in enumerate(problem.variables.values()):
            counts = np.bincount(array.instance, minlength=problem.instances)
            self.local[array.ids] = (number << 40) + ragged.spans(1, counts)
            if array.outside_id is not None:
                self.local[array.outside_id] = number << 40
                outside = domains.options(np.array([array.outside_id])).astype(array.dtype)
                self.write("outside", wanted.nonzero()[0], outside.reshape(()))
            ids = array.ids[wanted[array.instance]]
            instance = domains.instance[ids].repeat(domains.size[ids])
            self.write(f"array {number}", domains.instance[ids], domains.size[ids])
            self.write("values", instance, domains.options(ids).astype(array.dtype))
            self.write("forbidden", instance, problem.unary.of(ids, domains) == -math.inf)

    def write(self, title: str, instance: Array, values: Array) -> None:
        """Appends each value to its instance's text, with enough around it to be read back."""
        values = ragged.full(np.asarray(values), len(instance))
        head = f"|{title} {values.dtype}|".encode()
        if values.dtype == CODE:
            values = self.domains.symbols.map(_digest, values)
        if (instance[1:] < instance[:-1]).any():
            values = values[instance.argsort(kind="stable")]
        lengths = np.bincount(instance, minlength=len(self.is_opaque)) * values.itemsize
        present, text = lengths.nonzero()[0], values.tobytes()
        spans = zip(present.tolist(), lengths.cumsum()[present].tolist(), lengths[present].tolist())
        for number, end, length in spans:
            self.pieces[number] += head, length.to_bytes(8), text[end - length : end]

    def node(self, node: Node, instance: Array) -> None:
        match node:
            case Const():
                self.write("constant", instance, node.constant)
            case Read():
                self.write(f"read {node.dtype}", instance, self.local[node.ids])
            case Apply() if OPERATIONS.get(node.name) is node.operation:
                self.write(
                    f"{node.name} {node.kind}", instance, np.array(len(node.arguments), "i2")
                )
                for argument in node.arguments:
                    self.node(argument, instance)
            case Reduce() | Pick():
                self.write(node.name if isinstance(node, Reduce) else "pick", instance, node.counts)
                for child in node.children:
                    self.node(child, instance[node.owners])
            case Merge():
                part_of = node.scatter([np.array(k) for k in range(len(node.parts))])
                self.write(f"merge {node.kind}", instance, part_of)
                for part, rows in zip(node.parts, node.rows):
                    order = rows.argsort()
                    self.node(part.take(order), instance[rows[order]])
            case _:
                self._tabulate(node, instance)

    def _tabulate(self, node: Node, instance: Array) -> None:
        """An operation may hold data of its own, so only its table tells what it does."""
        is_left = np.ones(node.size, bool)
        rank = np.empty(node.size, np.intp)
        rank[instance.argsort(kind="stable")] = ragged.spans(0, np.bincount(instance))
        self.write("tables", instance, np.array(True))
        for factors in node_factors(node, self.domains):
            own, cells = instance[factors.rows], factors.cells(self.domains.size)
            if cells.sum() <= self.domains.limits.max_cells:
                is_left[factors.rows] = False
                self.write("rows", own, rank[factors.rows])
                for axis in factors.scope.T:
                    self.write("axis", own, self.local[axis])
                entries = factors.tables[ragged.spans(factors.offset, cells)]
                self.write("table", own.repeat(cells), entries)
        self.is_opaque[instance[is_left]] = True

    def global_constraint(self, constraint: GlobalConstraint) -> None:
        instance, ids = constraint.instance, constraint.ids
        self.write(constraint.name, instance, self.local[ids])
        self.write("meanings", instance.repeat(self.domains.size[ids]), constraint.meanings())
        self.write("parameters", *constraint.parameters())


def _digest(value: object) -> int:
    """Symbols' codes differ between chunks."""
    return int.from_bytes(hashlib.blake2b(repr(value).encode(), digest_size=8).digest()) >> 2
