"""An encoder's rows and columns, arranged for reading."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ccm.data import ragged
from ccm.errors import show
from ccm.ground.blocks import Block, Origin
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.encoder import Encoder
from ccm.ilp.encode.matrix import Matrix
from ccm.ilp.encode.wording import PLAIN, Notation, Terms

_LONGEST_TITLE = 80
_PREFIXES = {"constraint": "", "objective": "the term ", "cliques": "cliques from "}
_TITLES = {
    "variable": "each variable takes one value",
    "forbidden": "values that are forbidden, or not the given ones",
}


@dataclass(frozen=True)
class Section:
    """The rows of one statement, those of one grounding together."""

    origin: Origin
    rows: list[int]

    @property
    def title(self) -> str:
        """The statement's text, cut short, or what its rows are for."""
        origin = self.origin
        if origin.kind not in _PREFIXES or not origin.span:
            return _TITLES.get(origin.kind) or f"{origin.kind} {origin.name}"
        text = _PREFIXES[origin.kind] + origin.span.text
        return text if len(text) <= _LONGEST_TITLE else text[: _LONGEST_TITLE - 3].rstrip() + "..."

    @property
    def place(self) -> str:
        """The statement's line, unless the whole model is that line."""
        span = self.origin.span
        return f"line {span.line}" if span and "\n" in span.source.text.strip() else ""


class Listing:
    """What the encoder holds now. `sign` times the matrix's objective is the model's."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, builder = encoder, encoder.builder
        rows, self.places = builder.rows()
        self.matrix = Matrix(
            builder.cost, float(builder.offset.sum()), builder.lower, builder.upper, rows
        )
        self.sign = -1.0 if encoder.problem.program.minimize else 1.0
        sizes = np.array([group.site.size for group in builder.row_groups], np.intp)
        self.group = ragged.owners(sizes)[self.places]
        self.rank = ragged.spans(0, sizes)[self.places]
        """Each row is row `rank` of the builder's row group `group`."""

    @cached_property
    def names(self) -> list[str]:
        """Each column's name, in the model's terms."""
        return self.encoder.wording.names()

    @property
    def sense(self) -> str:
        """`maximize` or `minimize`."""
        return "maximize" if self.sign > 0 else "minimize"

    @property
    def has_objective(self) -> bool:
        """Whether the objective is anything but 0."""
        return bool(self.matrix.offset or self.matrix.cost.any())

    @cached_property
    def sections(self) -> list[Section]:
        """In the order of the model's lines, after the variables' own rows."""
        keyed: dict[Origin, list[tuple[int, int, int]]] = defaultdict(list)
        blocks: dict[Block, int] = {}
        for row, (group, rank) in enumerate(zip(self.group.tolist(), self.rank.tolist())):
            site = self.encoder.builder.row_groups[group].site
            block = blocks.setdefault(site.block, len(blocks))
            keyed[site.block.origin].append((block, int(site.rows[rank]), row))
        sources = self.encoder.problem.program.sources
        order = {source: number for number, source in enumerate(sources)}

        def position(origin: Origin) -> tuple[int, int]:
            span = origin.span
            return (order.get(span.source, len(order)), span.start) if span else (-1, 0)

        return [
            Section(origin, [key[-1] for key in sorted(keyed[origin])])
            for origin in sorted(keyed, key=position)
        ]

    def objective(self, names: Sequence[str]) -> tuple[Terms, float]:
        """The terms and the constant, with the model's own sign."""
        costs = (self.sign * self.matrix.cost).tolist()
        return [term for term in zip(names, costs) if term[1]], self.sign * self.matrix.offset

    def row(self, row: int, notation: Notation = PLAIN, names: Sequence[str] = ()) -> str:
        """One row as text, with other names for the columns if any are given."""
        rows, names = self.matrix.rows, names or self.names
        own = slice(rows.starts[row], rows.starts[row + 1])
        pairs = zip(rows.columns[own].tolist(), rows.coefficients[own].tolist())
        terms, bound = [(names[column], factor) for column, factor in pairs], float(rows.upper[row])
        return notation.row(terms, bound, rows.lower[row] == bound)

    def bindings(self, row: int) -> str:
        """Such as `i = 0, j = 2`."""
        return self._bound(self.encoder.builder.row_groups[self.group[row]].site, self.rank[row])

    def helpers(self) -> Iterator[tuple[int, str, str]]:
        """Each helper's column, meaning and bound values."""
        for group in self.encoder.builder.column_groups:
            for k in range(group.site.size if group.is_helper else 0):
                yield group.first + k, group.describe(k), self._bound(group.site, k)

    def ranges(self) -> Iterator[tuple[int, int, int]]:
        """Each column that is not simply 0 or 1, with its least and greatest value."""
        lower, upper = self.matrix.lower, self.matrix.upper
        for column in ((lower != 0) | (upper != 1)).nonzero()[0].tolist():
            yield column, int(lower[column]), int(upper[column])

    def _bound(self, site: Site, rank: int) -> str:
        bound = site.block.bindings(site.rows[rank], self.encoder.domains.symbols)
        return ", ".join(f"{name} = {show(value)}" for name, value in bound.items())
