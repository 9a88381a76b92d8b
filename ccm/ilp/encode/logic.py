"""Formulas as rows, by polarity.

`require` walks down a hard formula with a relaxation term: the sum of the alternatives passed on
the way, which switches a row off by being at least 1. A conjunction hands the term to each part; a
disjunction adds its other parts to it. So `a -> b and c` is `a ≤ b, a ≤ c` and `a -> b or c` is `a
≤ b + c`, with no helper. `truth` gives a formula's value instead, for use inside a sum or the
objective.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce, call
from ccm.ilp.encode import arithmetic, products, tabulation
from ccm.ilp.encode.builder import Site
from ccm.ilp.encode.cases import cases, is_opaque
from ccm.ilp.encode.diagrams import flow_truth
from ccm.ilp.encode.infinities import finite_comparison
from ccm.ilp.encode.linear import Linear, Side
from ccm.ilp.encode.relations import either, relation, relaxed, spread
from ccm.ilp.encode.wording import only_if

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder

_MOST_COPIED = 4
_LONGEST_RELAXATION = 12


def require(
    encoder: Encoder, node: Node, site: Site, wanted: bool, relaxation: Linear | None
) -> None:
    """Add rows that give the formula the wanted truth value wherever the relaxation term is 0."""
    if not node.size:
        return

    def inside(part: Node, rows: Array, also: Linear | None = None) -> None:
        outer = spread(relaxation, rows)
        inner = outer if also is None else either(outer, also)
        require(encoder, part, site.take(rows), wanted, inner)

    if isinstance(node, Merge):
        for part, rows in zip(node.parts, node.rows):
            inside(part, rows)
    elif isinstance(node, Apply) and node.name == "not":
        require(encoder, node.arguments[0], site, not wanted, relaxation)
    elif _is_literal(encoder, node) or (isinstance(node, Reduce) and _is_disjunction(node, wanted)):
        encoder.note("any" if isinstance(node, Reduce) else "literal", node, wanted, relaxation)
        encoder.builder.at_most_zero(
            relaxed(1 - _evidence(encoder, node, site, wanted), relaxation), site
        )
    elif (covered := tabulation.covered_rows(encoder, node)) is not None:
        encoder.note("table", node, wanted, relaxation)
        rows, others = covered.nonzero()[0], (~covered).nonzero()[0]
        evidence = _evidence(encoder, node.take(rows), site.take(rows), wanted)
        excess = relaxed(1 - evidence, spread(relaxation, rows))
        encoder.builder.at_most_zero(excess, site.take(rows))
        inside(node.take(others), others)
    elif isinstance(node, Pick):
        encoder.note("branches", node, wanted, relaxation)
        gates = encoder.truth(node.conditions, site.take(node.owners), Side.OVER)
        inside(node.results, node.owners, 1 - gates)
    elif isinstance(node, Reduce) and node.name != "alldifferent":
        encoder.note("all", node, wanted, relaxation)
        relaxation = _shortened(encoder, relaxation, site, node.body.size)
        inside(node.body, node.owners)
    elif isinstance(node, Apply):
        _require_operation(encoder, node, site, wanted, relaxation)
    else:
        encoder.note("relation", node, wanted, relaxation)
        relation(encoder, node, site, Side.EXACT)(wanted, relaxation)


def _require_operation(
    encoder: Encoder, node: Apply, site: Site, wanted: bool, relaxation: Linear | None
) -> None:
    arguments = list(node.arguments)
    if _is_disjunction(node, wanted):
        encoder.note("unless", node, wanted, relaxation)
        compound = [a for a in arguments if not _adds_up(encoder, a, wanted)]
        main = (compound or arguments)[-1]
        arguments.remove(main)
        others = [_evidence(encoder, argument, site, wanted) for argument in arguments]
        require(
            encoder,
            main,
            site,
            wanted,
            either(relaxation, Linear.sum(others)) if others else relaxation,
        )
    elif node.name in ("and", "or"):
        encoder.note("all", node, wanted, relaxation)
        relaxation = _shortened(encoder, relaxation, site, node.size * len(arguments))
        for argument in arguments:
            require(encoder, argument, site, wanted, relaxation)
    elif node.name == "if":
        encoder.note("branches", node, wanted, relaxation)
        relaxation = _shortened(encoder, relaxation, site, 2 * node.size)
        gate = encoder.truth(arguments[0], site, Side.EXACT)
        require(encoder, arguments[1], site, wanted, either(relaxation, 1 - gate))
        require(encoder, arguments[2], site, wanted, either(relaxation, gate))
    elif definition := _definition(encoder, node):
        encoder.note("definition", node, wanted, relaxation)
        name, body = definition
        gate = encoder.truth(name, site, Side.EXACT)
        require(encoder, body, site, wanted, either(relaxation, 1 - gate))
        require(encoder, body, site, not wanted, either(relaxation, gate))
    elif rewritten := finite_comparison(node, encoder.domains) or _as_clauses(node, wanted):
        encoder.note("rewritten", node, wanted, relaxation)
        require(encoder, rewritten, site, wanted, relaxation)
    else:
        encoder.note("relation", node, wanted, relaxation)
        relation(encoder, node, site, Side.UNDER if wanted else Side.OVER)(wanted, relaxation)


def truth(encoder: Encoder, node: Node, site: Site, side: Side) -> Linear:
    """An expression for each row that is 1 if the formula holds, and else 0, up to `side`."""
    if isinstance(node, Const) or not node.size:
        return Linear.of_constants(node.values(encoder.domains.any_assignment))
    if isinstance(node, Apply) and node.name == "not":
        return 1 - truth(encoder, node.arguments[0], site, side.flipped)
    if read := tabulation.table_read(encoder, node):
        return tabulation.unary_number(encoder, node, read)
    if (covered := tabulation.covered_rows(encoder, node)) is not None:
        rows = covered.nonzero()[0], (~covered).nonzero()[0]
        known = tabulation.covered_number(encoder, node.take(rows[0]), site.take(rows[0]))
        rest = truth(encoder, node.take(rows[1]), site.take(rows[1]), side)
        return Linear.merge([known, rest], rows, node.size)
    match node:
        case Merge():
            parts = [truth(encoder, p, site.take(r), side) for p, r in zip(node.parts, node.rows)]
            return Linear.merge(parts, node.rows, node.size)
        case Pick():
            return arithmetic.picked(encoder, node, site, side)
        case Apply(name="if"):
            return arithmetic.conditional(encoder, node, site, side)
        case Apply(name="and" | "or") | Reduce(name="and" | "or"):
            return _connective(encoder, node, site, side)
        case Apply() if is_opaque(node):
            return cases(encoder, node, site).number()
        case Apply() if rewritten := finite_comparison(node, encoder.domains):
            return truth(encoder, rewritten, site, side)
    post = relation(encoder, node, site, side)
    helper = encoder.builder.add_columns(
        site, lambda k: only_if(encoder.wording.formula(node, k), side)
    )
    if Side.UNDER in side:
        post(True, 1 - helper)
    if Side.OVER in side:
        post(False, helper)
    return helper


def _connective(encoder: Encoder, node: Apply | Reduce, site: Site, side: Side) -> Linear:
    if not site.block.is_hard and (flow := flow_truth(encoder, node, site)):
        return flow
    if isinstance(node, Reduce):
        bits, owners = truth(encoder, node.body, site.take(node.owners), side), node.owners
    else:
        parts = _operands(node, node.name)
        bits = Linear.stack([truth(encoder, part, site, side) for part in parts])
        owners = np.tile(np.arange(node.size), len(parts))
    if node.name == "and":
        return products.all_of(encoder, bits, owners, site, side)
    return products.any_of(encoder, bits, owners, site, side)


def _operands(node: Node, name: str) -> list[Node]:
    """A product of formulas is ground as nested `and`s, which need only one helper."""
    if isinstance(node, Apply) and node.name == name:
        return [part for argument in node.arguments for part in _operands(argument, name)]
    return [node]


def _evidence(encoder: Encoder, node: Node, site: Site, wanted: bool) -> Linear:
    """An integer from 0 up that can be positive only where the formula has the wanted value.

    Unlike `truth`, a disjunction needs no helper for it: it is the sum of its parts.
    """
    if isinstance(node, Apply) and node.name == "not":
        return _evidence(encoder, node.arguments[0], site, not wanted)
    if isinstance(node, Merge):
        parts = [_evidence(encoder, p, site.take(r), wanted) for p, r in zip(node.parts, node.rows)]
        return Linear.merge(parts, node.rows, node.size)
    if isinstance(node, Reduce) and _is_disjunction(node, wanted):
        return _evidence(encoder, node.body, site.take(node.owners), wanted).sum_into(
            node.owners, node.size
        )
    if isinstance(node, Apply) and _is_disjunction(node, wanted) and not _is_table(encoder, node):
        return Linear.sum(
            [_evidence(encoder, argument, site, wanted) for argument in node.arguments]
        )
    return (
        truth(encoder, node, site, Side.UNDER)
        if wanted
        else 1 - truth(encoder, node, site, Side.OVER)
    )


def _is_disjunction(node: Apply | Reduce, wanted: bool) -> bool:
    return node.name == ("or" if wanted else "and")


def _is_table(encoder: Encoder, node: Node) -> bool:
    return (
        bool(tabulation.table_read(encoder, node))
        or tabulation.covered_rows(encoder, node) is not None
    )


def _is_literal(encoder: Encoder, node: Node) -> bool:
    """Whether its truth is a sum of indicators, with no row of its own."""
    if isinstance(node, Const | Read) or (isinstance(node, Apply) and is_opaque(node)):
        return True
    if isinstance(node, Apply) and node.name == "not":
        return _is_literal(encoder, node.arguments[0])
    return tabulation.table_read(encoder, node) is not None


def _adds_up(encoder: Encoder, node: Node, wanted: bool) -> bool:
    """Whether `_evidence` can give it without a helper column."""
    if isinstance(node, Apply) and node.name == "not":
        return _adds_up(encoder, node.arguments[0], not wanted)
    if isinstance(node, Merge) or (
        isinstance(node, Apply | Reduce) and _is_disjunction(node, wanted)
    ):
        return all(_adds_up(encoder, child, wanted) for child in node.children)
    return _is_literal(encoder, node)


def _shortened(
    encoder: Encoder, relaxation: Linear | None, site: Site, copies: int
) -> Linear | None:
    """A helper in place of a long relaxation term that many rows would copy.

    That keeps the encoding linear in the size of the formula.
    """
    if relaxation is None or copies <= site.size:
        return relaxation
    # Even two copies add up, in a formula that nests deeply.
    longest = _MOST_COPIED if copies > _MOST_COPIED * site.size else _LONGEST_RELAXATION
    if len(relaxation.rows) <= longest * site.size:
        return relaxation
    helper = encoder.builder.add_columns(
        site, lambda k: only_if(f"{encoder.wording.sum(relaxation, k)} >= 1", Side.UNDER)
    )
    encoder.builder.at_most_zero(helper - relaxation, site)
    return helper


def _definition(encoder: Encoder, node: Apply) -> tuple[Node, Node] | None:
    """`a <-> formula` as a and the formula, which can then be required in each direction."""
    if not _is_equivalence(node):
        return None
    for name, body in (node.arguments, node.arguments[::-1]):
        # A nested equivalence would be encoded twice at each level.
        is_flat = not any(isinstance(part, Apply) and _is_equivalence(part) for part in body.walk())
        if is_flat and _is_literal(encoder, name) and not _is_literal(encoder, body):
            return name, body
    return None


def _is_equivalence(node: Apply) -> bool:
    return node.name in ("iff", "==", "same") and all(a.kind == Kind.BOOL for a in node.arguments)


def _as_clauses(node: Apply, wanted: bool) -> Node | None:
    """A short `count(…) == k` that must be false, as one conjunction for each way to reach k."""
    match node.name, node.arguments:
        case "==" | "same", [Apply(name="+") as count, Const() as k] | [
            Const() as k,
            Apply(name="+") as count,
        ]:
            parts, total = count.arguments, k.constant
        case _:
            return None
    if wanted or len(parts) > _MOST_COPIED or total.ndim or total.dtype != np.int64:
        return None
    if not 0 <= total <= len(parts) or not all(_is_atom(part) for part in parts):
        return None
    ways = [
        call("and", *(part if i in chosen else call("not", part) for i, part in enumerate(parts)))
        for chosen in itertools.combinations(range(len(parts)), int(total))
    ]
    return call("or", *ways, span=node.span)


def _is_atom(node: Node) -> bool:
    return node.kind == Kind.BOOL and sum(isinstance(part, Read) for part in node.walk()) <= 1
