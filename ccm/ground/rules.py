"""Constraints and `maximize` terms as blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ccm.constraints import GLOBAL_CONSTRAINTS, GlobalConstraint
from ccm.data import ragged
from ccm.data.containers import describe, opened
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.errors import DataError, Fault
from ccm.ground.blocks import Block, Origin
from ccm.ground.budget import TooWide
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Reduce, call
from ccm.ground.evaluate.operations import multiply
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.loops import Grid
from ccm.language.check import joins
from ccm.language.check.patterns import determinise
from ccm.language.check.program import Clause, Constraint, Expr, Global


def constraint_blocks(
    grounder: Grounder, constraint: Constraint, every: bool = False
) -> Iterator[Block]:
    """Groundings that hold by a false constant antecedent may be left out, unless `every` is set.

    A learned penalty needs them all too, since it starts from the share that the gold keeps.
    """
    title = f"the constraint `{constraint.name}`" if constraint.name else "this constraint"
    grounder = grounder.for_statement(title, constraint.span)
    for clause in constraint.clauses:
        if every or constraint.learned:
            found = joins.of_loop(clause.loop)
        else:
            found = joins.of_clause(clause, constraint.penalty)
        for frame in Grid(grounder, clause.loop, found, clause.formula).slices(grounder.root):
            yield from _clause_blocks(grounder, constraint, clause, frame)


def _clause_blocks(
    grounder: Grounder, constraint: Constraint, clause: Clause, frame: Frame
) -> Iterator[Block]:
    if not frame.size:
        return
    spent, grounder.budget.can_split = grounder.budget.spent, frame.size > 1
    try:
        node = grounder.formula(clause.formula, frame)
    except TooWide:
        grounder.budget.spent = spent
        for half in np.array_split(np.arange(frame.size), 2):
            yield from _clause_blocks(grounder, constraint, clause, frame.take(half))
        return
    finally:
        grounder.budget.can_split = False
    origin = Origin.of(constraint)
    hard = Block(origin, node, frame.instance, frame=frame)
    if not constraint.is_soft:
        yield hard
        return
    penalty = _penalty(grounder, constraint, frame)
    soft = Block(origin, call("not", node), frame.instance, -penalty, frame)
    is_infinite = ragged.full(penalty == math.inf, frame.size)
    if is_infinite.any():
        yield hard.where(is_infinite)
    if not is_infinite.all():
        yield soft.where(~is_infinite)


def _penalty(grounder: Grounder, constraint: Constraint, frame: Frame) -> Array:
    if constraint.penalty is None:
        given = [_learned(constraint, i.get(constraint.title)) for i in grounder.instances]
        return np.array(given)[frame.instance]
    penalty = np.asarray(grounder.constant(constraint.penalty, frame, Kind.NUMBER), float)
    if penalty.min() == -math.inf:
        raise grounder.error(
            "a penalty cannot be -inf", constraint.penalty, frame, int(penalty.argmin())
        )
    return penalty


def _learned(constraint: Constraint, given: object) -> float:
    if given is None:
        raise DataError(
            f"the penalty of `{constraint.name}` is learned, but the model is not trained and "
            f"the data has no `{constraint.name}`",
            constraint.span,
        )
    try:
        penalty = float(opened(given))
    except (TypeError, ValueError, OverflowError):
        penalty = math.nan
    if not penalty > -math.inf:
        raise DataError(f"the penalty `{constraint.name}` must be a number, not {describe(given)}")
    return penalty


def term_blocks(grounder: Grounder, term: Expr) -> Iterator[Block]:
    """The summands of a term, so that each can be bounded and encoded on its own."""
    grounder = grounder.for_statement("this term", term.span)
    root, origin = grounder.root, Origin("objective", None, term.span)
    sign = np.array(-1.0 if grounder.program.minimize else 1.0)
    for node, instance, weight in _summands(grounder.number(term, root), root.instance, sign):
        block = Block(origin, node, instance, weight)
        try:
            unbounded = block.ceiling(grounder.domains).max(initial=0) == math.inf
        except Fault as fault:
            raise grounder.error(fault.message, term, root, 0) from None
        if unbounded:
            message = "this term can be infinitely good, so no answer is best"
            raise grounder.error(message, term, root, 0)
        if block.size:
            yield block


def _summands(node: Node, instance: Array, weight: Array) -> Iterator[tuple[Node, Array, Array]]:
    match node:
        case Apply(name="+"):
            for argument in node.arguments:
                yield from _summands(argument, instance, weight)
        case Apply(name="neg"):
            yield from _summands(node.arguments[0], instance, -weight)
        case Apply(name="*", arguments=[Const() as factor, other] | [other, Const() as factor]) if (
            np.isfinite(factor.constant).all()
        ):
            yield from _summands(other, instance, multiply(weight, factor.constant))
        case Reduce(name="+"):
            yield from _summands(node.body, instance[node.owners], ragged.pick(weight, node.owners))
        case Merge():
            for part, rows in zip(node.parts, node.rows):
                yield from _summands(part, instance[rows], ragged.pick(weight, rows))
        case _:
            yield node, instance, weight


def ground_global(grounder: Grounder, written: Global, origin: Origin) -> GlobalConstraint:
    """A global constraint on its variable array, in every instance of the chunk."""
    kind, array = GLOBAL_CONSTRAINTS[written.operator], grounder.variables[written.variable]
    pattern, span = written.pattern, written.span
    automaton = determinise(pattern, grounder.limits, span) if pattern else None
    return kind.over(array, grounder.domains, origin, span, automaton)
