"""Which rules are local: what they say of some members depends on no others."""

from __future__ import annotations

import itertools

from ccm.language.check.program import (
    Aggregate,
    Binder,
    Bound,
    Call,
    Clause,
    Entry,
    Expr,
    Literal,
    Loop,
    Named,
    Set,
    Var,
)

Name = tuple[Binder, int | None]
"""A bound member: a binder over members, or one end of a binder over pairs."""

_EQUALITIES = ("==", "same")
_COMPARISONS = (*_EQUALITIES, "<", "<=", ">", ">=")
_OPERATORS = (*_COMPARISONS, "and", "or", "not", "iff", "if", "+", "neg", "*", "abs", "min", "max")


class Unfit(Exception):
    """A rule or an array is not of the form, or is faulty on some small set."""


class Form:
    """For an array over two members of a set, or over a set of candidate pairs."""

    def __init__(self, link: Var) -> None:
        self.link = link
        self.members: Expr | None = None
        self.candidates: Expr | None = None
        self.mentions_of_members: list[Expr] = []
        self.mentions_of_candidates: list[Expr] = []
        self.takes_strings = True
        self._over_pairs: set[Binder] = set()
        match [binder.set for binder in link.index.binders]:
            case [one, other] if _are_alike(one, other):
                self.members = one
            case [pairs] if len(pairs.type.member.items) == 2 and not link.index.is_filtered:
                self.candidates = pairs
                match pairs:
                    case Named(declaration=Set(components=(one, other))) if _are_alike(one, other):
                        self.members = one
            case _:
                raise Unfit
        self._loop(link.index)

    def width(self, clause: Clause) -> int:
        """How many members can show that the rule is broken, or faulty."""
        return self._loop(clause.loop) + self._formula(clause.formula, True)

    def _loop(self, loop: Loop) -> int:
        """How many further members it binds."""
        for binder in loop.binders:
            if _are_alike(binder.set, self.members) and not isinstance(binder.target, tuple):
                self.mentions_of_members.append(binder.set)
            else:
                self._pairs(binder.set)
                self._over_pairs.add(binder)
        own = self._names(loop)
        groups = [{name} for name in own]
        for condition in itertools.chain(*loop.filters):
            self._value(condition)
            if isinstance(condition, Call) and condition.operator in _EQUALITIES:
                sides = set(map(self._name, condition.arguments))
                if equal := {name for name in sides if name and None not in sides}:
                    joined = equal.union(*(group for group in groups if group & equal))
                    groups = [joined, *(group for group in groups if not group & equal)]
        return sum(group <= own for group in groups)

    def _names(self, loop: Loop) -> set[Name]:
        return {
            (binder, end)
            for binder in loop.binders
            for end in ((0, 1) if binder in self._over_pairs else (None,))
        }

    def _name(self, expr: Expr) -> Name | None:
        match expr:
            case Bound() if expr.binder not in self._over_pairs:
                return expr.binder, None
            case Call(
                operator="item", arguments=(Bound() as pair, Literal(value=0 | 1 as end), *_)
            ):
                return (pair.binder, end) if pair.binder in self._over_pairs else None
        return None

    def _formula(self, formula: Expr, truth: bool) -> int:
        """How many further members can show that it lacks this truth value."""
        match formula:
            case Aggregate() if formula.operator == ("forall" if truth else "exists"):
                if formula.is_constant:
                    raise Unfit
                width = self._loop(formula.loop)
                if formula.guard:
                    self._value(formula.guard)
                return width + self._formula(formula.body, truth)
            case Call(operator="not"):
                return self._formula(formula.arguments[0], not truth)
            case Call(operator="and" | "or"):
                widths = [self._formula(each, truth) for each in formula.arguments]
                return max(widths) if (formula.operator == "and") == truth else sum(widths)
        self._value(formula)
        return 0

    # The rest only check that an expression is local, and of the kind that they are named after.

    def _value(self, expr: Expr) -> None:
        match expr:
            case Literal():
                return
            case Entry() if expr.declaration is self.link:
                check = self._pair if self.candidates else self._member
            case Call(operator="in", arguments=(pair, pairs)):
                self._pairs(pairs)
                self._pair(pair)
                return
            case Call() if expr.operator in _COMPARISONS and self._is_member(expr.arguments[0]):
                check = self._member
            case Call() if expr.operator in _EQUALITIES and expr.arguments[0].type.kind == "tuple":
                check = self._pair
            case Call() if expr.operator in _OPERATORS:
                check = self._value
            case _:
                raise Unfit
        for child in expr.children:
            check(child)

    def _is_member(self, expr: Expr) -> bool:
        if isinstance(expr, Call) and expr.operator in ("if", "min", "max"):
            return self._is_member(expr.arguments[-1])
        return self._name(expr) is not None

    def _member(self, expr: Expr) -> None:
        match expr:
            case Call(operator="if", arguments=(condition, *members)) if expr.is_constant:
                self._value(condition)
            case Call(operator="min" | "max", arguments=[*members]):
                self.takes_strings = False
            case _ if self._name(expr):
                return
            case _:
                raise Unfit
        for member in members:
            self._member(member)

    def _pair(self, expr: Expr) -> None:
        match expr:
            case Bound() if expr.binder in self._over_pairs:
                pass
            case Call(operator="tuple", arguments=(one, other)):
                self._member(one)
                self._member(other)
            case _:
                raise Unfit

    def _pairs(self, expr: Expr) -> None:
        match expr:
            case _ if _are_alike(expr, self.candidates):
                self.mentions_of_candidates.append(expr)
            case Named(declaration=Set(definition=Expr() as definition)):
                self._pairs(definition)
            case Call(operator="union"):
                for part in expr.arguments:
                    self._pairs(part)
            case Aggregate(operator="set", guard=None):
                self._loop(expr.loop)
                self._pair(expr.body)
                # A member that the pair does not show could lie outside a small case.
                if isinstance(expr.body, Bound):
                    shows_all = expr.loop.binders == (expr.body.binder,)
                else:
                    shows_all = set(map(self._name, expr.body.children)) == self._names(expr.loop)
                if not shows_all:
                    raise Unfit
            case _:
                raise Unfit


def _are_alike(one: Expr, other: Expr | None) -> bool:
    return other is not None and one.spelling == other.spelling
