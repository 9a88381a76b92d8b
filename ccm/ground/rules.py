"""Constraints and `maximize` terms as blocks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ccm.constraints import GLOBAL_CONSTRAINTS, GlobalConstraint
from ccm.data import ragged
from ccm.data.containers import describe, opened
from ccm.data.ragged import Array
from ccm.data.values import Kind
from ccm.errors import DataError, Fault
from ccm.ground.blocks import Block, Origin, Ranked
from ccm.ground.budget import TooWide
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Read, Reduce, call
from ccm.ground.evaluate.operations import multiply
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.ground.loops import Grid
from ccm.language.check import joins
from ccm.language.check.patterns import determinise
from ccm.language.check.program import Clause, Constraint, Expr, Global


class _Rows(NamedTuple):
    """Groundings as a hard rule, and unless they are one, as a soft one."""

    rule: Block
    cost: Block | None = None


def constraint_blocks(
    grounder: Grounder, constraint: Constraint, every: bool = False
) -> Iterator[Block]:
    """For a constraint with no priority. `every` is as for `_groundings`."""
    grounder = _grounder_for(grounder, constraint)
    return (cost or rule for rule, cost in _groundings(grounder, constraint, every))


def ranked_blocks(grounder: Grounder, constraint: Constraint) -> Iterator[Block | Ranked]:
    """For a constraint with a priority, and for any constraint of a relaxed program."""
    grounder, cells = _grounder_for(grounder, constraint), 0
    for rule, cost in _groundings(grounder, constraint, every=False):
        grounder.budget.hold(cells := cells + rule.node.widest)
        if cost and constraint.priority is not None:
            yield Ranked(constraint.priority, rule, cost)
        elif not cost and grounder.program.is_relaxed:
            once = replace(rule, node=call("not", rule.node), weight=np.array(-1.0))
            yield Ranked(math.inf, rule, once)
        else:
            yield cost or rule


def _grounder_for(grounder: Grounder, constraint: Constraint) -> Grounder:
    title = f"the constraint `{constraint.name}`" if constraint.name else "this constraint"
    return grounder.for_statement(title, constraint.span)


def _groundings(grounder: Grounder, constraint: Constraint, every: bool) -> Iterator[_Rows]:
    """Groundings that hold by a false constant antecedent may be left out, unless `every` is set.

    A learned penalty needs them all too, since it starts from the share that the gold keeps.
    """
    for clause in constraint.clauses:
        if every or constraint.learned:
            found = joins.of_loop(clause.loop)
        else:
            found = joins.of_clause(clause, constraint.penalty)
        for frame in Grid(grounder, clause.loop, found, clause.formula).slices(grounder.root):
            yield from _clause_rows(grounder, constraint, clause, frame)


def _clause_rows(
    grounder: Grounder, constraint: Constraint, clause: Clause, frame: Frame
) -> Iterator[_Rows]:
    if not frame.size:
        return
    spent, grounder.budget.can_split = grounder.budget.spent, frame.size > 1
    try:
        node = grounder.formula(clause.formula, frame)
        grounder.budget.spent = spent if clause.distance else grounder.budget.spent
        amount = grounder.number(clause.distance, frame) if clause.distance else call("not", node)
    except TooWide:
        grounder.budget.spent = spent
        for half in np.array_split(np.arange(frame.size), 2):
            yield from _clause_rows(grounder, constraint, clause, frame.take(half))
        return
    finally:
        grounder.budget.can_split = False
    origin = Origin.of(constraint)
    rule = Block(origin, node, frame.instance, frame=frame)
    if not constraint.is_soft:
        yield _Rows(rule)
        return
    penalty = _penalty(grounder, constraint, frame)
    is_infinite = ragged.full(penalty == math.inf, frame.size)
    if is_infinite.any():
        yield _Rows(rule.where(is_infinite))
    if not is_infinite.all():
        cost = Block(origin, amount, frame.instance, -penalty, frame).where(~is_infinite)
        if clause.distance:
            _require_bounded(grounder, cost, clause.formula)
        yield _Rows(rule.where(~is_infinite), cost)


def _penalty(grounder: Grounder, constraint: Constraint, frame: Frame) -> Array:
    if constraint.penalty is None:
        given = [_learned(constraint, i.get(constraint.title)) for i in grounder.instances]
        # With a priority, a rule that training would reward costs nothing.
        least = -math.inf if constraint.priority is None else 0.0
        return np.maximum(given, least)[frame.instance]
    penalty = np.asarray(grounder.constant(constraint.penalty, frame, Kind.NUMBER), float)
    if penalty.min() == -math.inf:
        message = "a penalty cannot be -inf"
    elif penalty.min() < 0 and constraint.priority is not None:
        message = "a penalty with a priority cannot be negative"
    else:
        return penalty
    raise grounder.error(message, constraint.penalty, frame, int(penalty.argmin()))


def _learned(constraint: Constraint, given: object) -> float:
    if given is None and constraint.default:
        return float(constraint.default.value)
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
        _require_bounded(grounder, block, term)
        if block.size:
            yield block


def _require_bounded(grounder: Grounder, block: Block, term: Expr) -> None:
    try:
        unbounded = block.ceiling(grounder.domains).max(initial=0) == math.inf
    except Fault as fault:
        raise grounder.error(fault.message, term, grounder.root, 0) from None
    if unbounded:
        message = "this term can be infinitely good, so no answer is best"
        raise grounder.error(message, term, grounder.root, 0)


def _summands(node: Node, instance: Array, weight: Array) -> Iterator[tuple[Node, Array, Array]]:
    match node:
        case Apply(name="+", arguments=[Read(), Const()] | [Const(), Read()]):
            # A shifted variable stays whole, since its two parts may be large and cancel.
            yield node, instance, weight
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
