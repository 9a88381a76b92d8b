"""Which variables a ground expression reads, and its table over their options."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce


def plain_reads(node: Node, most: int) -> list[Read] | None:
    """The distinct reads of a plain node, which has only `Apply`, `Const` and `Read` in it.

    None for any other node, or if there are more than `most`.
    """
    reads: list[Read] = []
    for part in node.walk():
        if isinstance(part, Read):
            if _index_of(part, reads) is None:
                if len(reads) == most:
                    return None
                reads.append(part)
        elif not isinstance(part, Apply | Const):
            return None
    return reads


def sole_read(node: Node) -> Read | None:
    """The one read of a plain node, each of whose rows is then a function of one variable."""
    reads = plain_reads(node, most=1)
    return reads[0] if reads else None


def tabulate(
    node: Node, reads: Sequence[Read], domains: Domains, rows: Array | None = None
) -> tuple[Array, Array, list[Array]]:
    """The node's value for every combination of options of its plain reads, in those rows.

    Gives the values, their count for each row, and the option that each takes of each read.
    """
    ids = [read.ids if rows is None else read.ids[rows] for read in reads]
    sizes = [domains.size[each] for each in ids]
    require_cells(sizes, domains, node)
    clock.check()
    counts, options = ragged.product(sizes)
    clock.check()
    values = [
        domains.pool.members[domains.first[each].repeat(counts) + option].astype(read.dtype)
        for read, each, option in zip(reads, ids, options)
    ]

    def substituted(part: Node) -> Array:
        if isinstance(part, Const):
            constant = part.constant if rows is None else ragged.pick(part.constant, rows)
            return constant.repeat(counts) if constant.ndim else constant
        if isinstance(part, Read):
            return values[(_index_of(part, reads) or 0) if len(reads) > 1 else 0]
        assert isinstance(part, Apply)
        return part.compute(domains.symbols, [substituted(each) for each in part.arguments])

    return ragged.full(substituted(node), len(options[0])), counts, options


def distinct_rows(node: Node, domains: Domains, *keys: Array) -> tuple[Array, Array]:
    """Groups the rows of a plain node that are the same function, and agree on `keys`.

    Gives the first row of each group, and each row's group.
    """
    parts = list(node.walk())
    columns = [part.constant for part in parts if isinstance(part, Const)]
    columns += [domains.first[part.ids] for part in parts if isinstance(part, Read)]
    varying = [each for each in (*columns, *keys) if each.ndim and (each != each[0]).any()]
    if not varying:
        return np.zeros(1, np.intp), np.zeros(node.size, np.intp)
    return ragged.group(*varying)


def require_cells(sizes: Sequence[Array], domains: Domains, node: Node | None) -> None:
    cells = np.prod(sizes, axis=0, dtype=float).sum()
    span = getattr(node, "span", None)
    domains.limits.require("max_cells", cells, "the table of this function's values", span)


def _index_of(read: Read, reads: Sequence[Read]) -> int | None:
    for index, other in enumerate(reads):
        if other.ids is read.ids or not (other.ids != read.ids).any():
            return index
    return None


def scope(node: Node) -> tuple[Array, Array]:
    """Two arrays: the row `rows[k]` reads the variable `ids[k]`. A pair may repeat."""
    rows, ids = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    if isinstance(node, Read):
        return np.arange(node.size), node.ids
    for number, child in enumerate(node.children):
        child_rows, child_ids = scope(child)
        if isinstance(node, Reduce | Pick):
            child_rows = node.owners[child_rows]
        elif isinstance(node, Merge):
            child_rows = node.rows[number][child_rows]
        rows.append(child_rows)
        ids.append(child_ids)
    return np.concatenate(rows), np.concatenate(ids)
