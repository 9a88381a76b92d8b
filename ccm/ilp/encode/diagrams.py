"""Many long products of literals, as one unit of flow through a decision diagram.

The variables are read in order. A state is the set of products that have begun and still hold, and
an arc leaves it for each option of the next variable. With a column for each arc:

    Σ arcs into a state = Σ arcs out of it        Σ arcs of an option = its indicator

A product is then the sum of the arcs that complete it. The relaxation of a flow is exact, where
that of a helper for each product is weak. The diagram is used only if it has fewer arcs than the
products have literals. That holds where they exclude each other along a sequence, as in "these
three words are kept, and all between them dropped".
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Reduce
from ccm.ground.factors import WIDEST_FACTOR
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.linear import Linear
from ccm.ilp.encode.tabulation import FEW_OPTIONS

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder

_MOST_LITERALS = 2_000_000
_STEPS_FOR_A_LITERAL = 20


class _NoProduct(Exception):
    """Some row of the formula is no product of literals."""


class _Products:
    """Each row of a formula as the options that its variables must take, unless it is false."""

    def __init__(self, node: Node, wanted: bool, domains: Domains) -> None:
        self.domains, self.is_false = domains, np.zeros(node.size, bool)
        self.literals = np.empty((0, 3), np.intp)
        """Each has its row, its variable and its option."""
        self._counts: list[tuple[Reduce, Array, Array]] = []
        self._require(node, np.arange(node.size), wanted)
        for count in self._counts:
            self._require_count(*count)

    def _require(self, node: Node, rows: Array, wanted: bool) -> None:
        both = "and" if wanted else "or"
        match node:
            case Const():
                self.is_false[rows[ragged.full(node.constant != wanted, node.size)]] = True
            case _ if scopes.sole_read(node):
                ids, options, counts = self._options(node, wanted)
                is_open = counts < self.domains.size[ids]
                if (is_open & (counts > 1)).any():
                    raise _NoProduct
                self.is_false[rows[counts == 0]] = True
                new = np.stack([rows, ids, options], axis=1)[is_open & (counts == 1)]
                self.literals = np.concatenate([self.literals, new])
            case Apply(name="not"):
                self._require(node.arguments[0], rows, not wanted)
            case Merge():
                for part, places in zip(node.parts, node.rows):
                    self._require(part, rows[places], wanted)
            case Reduce() if node.name == both:
                self._require(node.body, rows[node.owners], wanted)
            case Apply() if node.name == both:
                for argument in node.arguments:
                    self._require(argument, rows, wanted)
            case Apply(
                name="==" | "same" | "<=", arguments=[Reduce(name="+") as count, Const() as k]
            ):
                if not wanted or count.body.kind != Kind.BOOL:
                    raise _NoProduct
                self._counts.append((count, rows, ragged.full(k.constant, node.size)))
            case _:
                raise _NoProduct

    def _options(self, node: Node, wanted: bool) -> tuple[Array, Array, Array]:
        """For each row: its variable, the first option that gives that value, and how many do."""
        read = scopes.sole_read(node)
        if not read or self.domains.size[read.ids].max(initial=0) > FEW_OPTIONS:
            raise _NoProduct
        values, counts, _ = scopes.tabulate(node, [read], self.domains)
        fits = (values == wanted).astype(np.intp)
        return read.ids, ragged.argmax(fits, counts), ragged.reduce(np.add, fits, counts, 0)

    def _require_count(self, count: Reduce, rows: Array, limit: Array) -> None:
        """If the literals so far bring a count to its limit, its other members must be false."""
        ids, options, counts = self._options(count.body, True)
        members, known = np.stack([rows[count.owners], ids, options], axis=1), len(self.literals)
        firsts, groups = ragged.group(*np.concatenate([self.literals, members]).T)
        holds = (firsts[groups[known:]] < known) & (counts > 0)
        if (ragged.total(count.owners, holds, count.size) != limit).any():
            raise _NoProduct
        others = (~holds).nonzero()[0]
        if len(others):
            self._require(count.body.take(others), rows[count.owners[others]], False)


@dataclass(eq=False)
class _Prefix:
    """The first literals of some products, of which this one is the last."""

    variable: int
    option: int
    longer: dict[tuple[int, int], _Prefix] = field(default_factory=dict)
    completes: list[int] = field(default_factory=list)


@dataclass
class _Diagram:
    arcs: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Each has its variable, its option, and the states before and after it."""
    completions: list[tuple[int, int]] = field(default_factory=list)
    """Each has a product and an arc."""
    is_only: list[bool] = field(default_factory=lambda: [True])
    """For each state, whether all the flow passes through it."""


def flow_truth(encoder: Encoder, node: Node, site: Site) -> Linear | None:
    """The exact truth of each row, if the rows or their negations are products that suit a flow."""
    if node.size < 2 or node.widest > _MOST_LITERALS or scopes.plain_reads(node, WIDEST_FACTOR):
        return None
    wanted = getattr(node, "name", None) != "or"
    try:
        products = _Products(node, wanted, encoder.domains)
    except _NoProduct:
        return None
    literals = products.literals[~products.is_false[products.literals[:, 0]]]
    literals = literals[ragged.group(*literals.T)[0]]
    lengths = np.bincount(literals[:, 0], minlength=node.size)
    # A product that gives a variable two options would wait for ever in the diagram's states.
    is_repeat = (literals[1:, :2] == literals[:-1, :2]).all(axis=1)
    if lengths.max() <= WIDEST_FACTOR or is_repeat.any():
        return None
    if (diagram := _diagram(literals, encoder.domains)) is None:
        return None
    arcs = _add_flow(encoder, diagram, site)
    rows, completing = np.array(diagram.completions).T
    always = 1.0 * ((lengths == 0) & ~products.is_false)
    truth = (arcs.take(completing).sum_into(rows, node.size) + always).within(0, 1)
    return truth if wanted else 1 - truth


def _diagram(literals: Array, domains: Domains) -> _Diagram | None:
    """`literals` is sorted. Gives None if the diagram grows too large."""
    root = prefix = _Prefix(-1, -1)
    rows, ids, options = literals.T.tolist()
    for row, following, literal in zip(rows, [*rows[1:], -1], zip(ids, options)):
        prefix = prefix.longer.get(literal) or prefix.longer.setdefault(literal, _Prefix(*literal))
        if following != row:
            prefix.completes.append(row)
            prefix = root
    beginnings = defaultdict(list)
    for prefix in root.longer.values():
        beginnings[prefix.variable].append(prefix)

    diagram, steps = _Diagram(), 0
    states: dict[frozenset[_Prefix], int] = {frozenset(): 0}
    variables = np.unique(literals[:, 1])
    for variable in variables[domains.instance[variables].argsort(kind="stable")].tolist():
        following_states: dict[frozenset[_Prefix], int] = {}
        for state, source in states.items():
            for option in range(domains.size[variable]):
                alive = [each for each in state if each.variable != variable]
                for prefix in (*state, *beginnings[variable]):
                    if prefix.variable == variable and prefix.option == option:
                        alive += prefix.longer.values()
                        diagram.completions += [(r, len(diagram.arcs)) for r in prefix.completes]
                fresh = len(diagram.is_only) + len(following_states)
                target = following_states.setdefault(frozenset(alive), fresh)
                diagram.arcs.append((variable, option, source, target))
                steps += len(state) + len(alive)
            if len(diagram.arcs) > len(literals) or steps > _STEPS_FOR_A_LITERAL * len(literals):
                return None
        states = following_states
        diagram.is_only += [len(states) == 1] * len(states)
    return diagram


def _add_flow(encoder: Encoder, diagram: _Diagram, site: Site) -> Linear:
    """Gives the arcs' columns."""
    ids, options, sources, targets = np.array(diagram.arcs).T
    columns, builder = encoder.columns, encoder.builder
    firsts, groups = ragged.group(ids, options)
    indicators = columns.indicators(ids[firsts], options[firsts])

    def unbound(variables: Array) -> Site:
        return Site.unbound(site.block.origin, encoder.domains.instance[variables])

    def describe(k: int) -> str:
        step = f"{columns.name(ids[k])} == {columns.label(ids[k], options[k])}"
        return f"{step}, which leads from state {sources[k]} to state {targets[k]}"

    arcs = builder.add_columns(unbound(ids), describe)
    builder.zero(arcs.sum_into(groups, len(firsts)) - indicators, unbound(ids[firsts]))
    # Where a layer has one state, the rows above conserve the flow. So instances share no row.
    states = len(diagram.is_only)
    inner, read_by = (~np.array(diagram.is_only)).nonzero()[0], np.zeros(states, np.intp)
    read_by[sources] = ids
    balance = arcs.sum_into(targets, states) - arcs.sum_into(sources, states)
    builder.zero(balance.take(inner), unbound(read_by[inner]))
    return arcs
