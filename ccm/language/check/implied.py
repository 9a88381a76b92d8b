"""The tests on one binder that a constant condition implies. `joins.py` says when they may skip."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ccm.language.check import operators, types
from ccm.language.check.loops import is_closed
from ccm.language.check.probes import Need, Prober
from ccm.language.check.program import Aggregate, Call, Expr, Literal, Loop
from ccm.language.check.types import ANY, BOOL, INT

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MOST_ALTERNATIVES = 8
_MOST_EXPANSIONS = 16


@dataclass(frozen=True)
class Match:
    """`key <operator> value`. The key reads the binder alone, the value only what is bound earlier.

    The operator is `==`, `<`, `<=`, `>` or `>=`. A value may hold a `min` or `max` over a later
    binder's set, which reads no bound name and is worth computing once.
    """

    key: Expr
    operator: str
    value: Expr


@dataclass(frozen=True)
class Membership:
    """Some member of `set` has the `keys` and the `values` at their places.

    Keys read the binder alone; the values and the set read only what is bound earlier. A place is
    a position in a tuple of `width` parts. If `width` is None, the one key is the member itself.
    """

    set: Expr
    width: int | None
    keys: tuple[tuple[int, Expr], ...]
    values: tuple[tuple[int, Expr], ...]


Test = Match | Membership
Alternatives = tuple[tuple[Test, ...], ...]
"""A disjunction of conjunctions."""

_NOTHING: Alternatives = ((),)
_Term = tuple[int, Expr]
"""A sign, and a summand."""


class Implications:
    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self.expansions = 0

    def of(self, condition: Expr, truth: bool) -> tuple[tuple[Test, ...], Alternatives]:
        """The tests that always follow, and the alternatives if each would make a look-up."""
        found = self._formula(condition, truth)
        if len(found) == 1:
            return found[0], ()
        are_narrow = all(len(tests) > 1 or is_equality(tests[0]) for tests in found)
        return self._hull(found), found if are_narrow else ()

    def _formula(self, formula: Expr, truth: bool) -> Alternatives:
        if self.prober.is_own(formula):
            return self._match(formula, "==", Literal(formula.span, BOOL, truth))
        if not isinstance(formula, Call) or self.prober.binder not in formula.uses:
            return _NOTHING
        name, operands = formula.operator, formula.arguments
        is_logic = name == "iff" or (name == "==" and all(map(_is_formula, operands)))
        if name == "not":
            return self._formula(operands[0], not truth)
        if name in ("and", "or"):
            combine = self._all if truth == (name == "and") else self._any
            return combine(self._formula(operand, truth) for operand in operands)
        if name in _NEGATED:
            return self._comparison(operands[0], name if truth else _NEGATED[name], operands[1])
        if is_logic and not truth:
            return self._any(self._formula(operand, True) for operand in operands)
        if name in ("==", "same", "iff") and truth:
            return self._equality(*operands)
        return self._membership(*operands) if name == "in" and truth else _NOTHING

    def _match(self, key: Expr, operator: str, value: Expr) -> Alternatives:
        return ((Match(self.prober.shared(key), operator, self.prober.shared(value)),),)

    def _all(self, parts: Iterable[Alternatives]) -> Alternatives:
        result = _NOTHING
        for part in parts:
            few = part if len(result) * len(part) <= _MOST_ALTERNATIVES else (self._hull(part),)
            result = tuple(tuple(dict.fromkeys(a + b)) for a in result for b in few)
        return result

    def _any(self, parts: Iterable[Alternatives]) -> Alternatives:
        result = tuple(tests for part in parts for tests in part)
        if not all(result):
            return _NOTHING
        return result if len(result) <= _MOST_ALTERNATIVES else (self._hull(result),)

    def _hull(self, found: Alternatives) -> tuple[Test, ...]:
        """The tests that all alternatives share, and the loosest end that each puts on a key."""
        common = [test for test in found[0] if all(test in tests for tests in found)]
        settled = {test.key for test in common if isinstance(test, Match) and is_equality(test)}
        keys = dict.fromkeys(t.key for t in found[0] if isinstance(t, Match))
        for key in (key for key in keys if key not in settled and key.type != BOOL):
            for side, loosest in (("<", "max"), (">", "min")):
                ends = [_end(tests, key, side) for tests in found]
                if values := tuple(dict.fromkeys(filter(None, ends))) if all(ends) else ():
                    value = values[0] if len(values) == 1 else _call(loosest, *values)
                    common.append(Match(key, side + "=", self.prober.shared(value)))
        return tuple(dict.fromkeys(common))

    def _equality(self, left: Expr, right: Expr) -> Alternatives:
        written = [side for side in (left, right) if _is_call(side, "tuple")]
        if written and len(left.type.items) == len(right.type.items):
            parts = (operators.unpack(s, len(s.type.items), s.span) for s in (left, right))
            return self._all(map(self._equality, *parts))
        return self._comparison(left, "==", right)

    def _membership(self, value: Expr, members: Expr) -> Alternatives:
        prober = self.prober
        if _is_call(members, "range"):
            low, high = members.children
            return self._all(
                [self._comparison(low, "<=", value), self._comparison(value, "<=", high)]
            )
        if _is_call(members, "members") and members.children and not is_closed(members):
            return self._any(self._equality(value, member) for member in members.children)
        parts = value.children if _is_call(value, "tuple") else (value,)
        placed = list(enumerate(map(prober.shared, parts)))
        keys = tuple((place, part) for place, part in placed if prober.is_own(part))
        values = tuple((place, part) for place, part in placed if prober.is_outer(part))
        if not keys or not prober.is_outer(members):
            return _NOTHING
        width = len(parts) if _is_call(value, "tuple") else None
        return ((Membership(prober.shared(members), width, keys, values),),)

    def _comparison(self, left: Expr, operator: str, right: Expr) -> Alternatives:
        for key, sign, value in (left, operator, right), (right, MIRRORED[operator], left):
            if self.prober.is_own(key) and self.prober.is_outer(value) and not self._is_sum(key):
                return self._match(key, sign, value)
        if not any(self._is_sum(side) or self._is_extreme(side) for side in (left, right)):
            return _NOTHING
        return self._linear([*self._terms(left, 1), *self._terms(right, -1)], operator)

    def _is_whole(self, expr: Expr) -> bool:
        return self.prober.is_outer(expr) or self.prober.sole_binder(expr) is not None

    def _is_sum(self, expr: Expr) -> bool:
        """Whether to take it apart. `a + b` of unknown types may join strings."""
        if not _is_call(expr, "+", "neg") or self.prober.is_outer(expr):
            return False
        may_join = _is_call(expr, "+") and all(part.type == ANY for part in expr.children)
        return not (may_join and self._is_whole(expr))

    def _is_extreme(self, expr: Expr) -> bool:
        return _is_call(expr, "abs", "min", "max") and not self._is_whole(expr)

    def _terms(self, expr: Expr, sign: int) -> Iterator[_Term]:
        if self._is_sum(expr):
            for part in expr.children:
                yield from self._terms(part, -sign if _is_call(expr, "neg") else sign)
        else:
            yield sign, expr

    def _linear(self, terms: Sequence[_Term], operator: str) -> Alternatives:
        """What follows from `sum(terms) <operator> 0`."""
        for k, (sign, term) in enumerate(terms):
            if not self._is_extreme(term):
                continue
            self.expansions += 1
            if self.expansions > _MOST_EXPANSIONS:
                return _NOTHING
            options = [(sign, part) for part in term.children]
            options += [(-sign, term.children[0])] if _is_call(term, "abs") else []
            rest = [*terms[:k], *terms[k + 1 :]]
            cases = [self._linear([*rest, *self._terms(e, s)], operator) for s, e in options]
            # `max(a, b) <= c` needs both `a <= c` and `b <= c`, and `max(a, b) >= c` either.
            is_largest = _is_call(term, "min") == (sign < 0)
            needs_all = operator != "==" and operator.startswith("<") == is_largest
            return self._all(cases) if needs_all else self._any(cases)
        return self._isolated(terms, operator)

    def _isolated(self, terms: Sequence[_Term], operator: str) -> Alternatives:
        """The binder's terms on the left, and the others on the right, at their most lenient."""
        prober = self.prober
        own = [(sign, term) for sign, term in terms if prober.is_own(term)]
        rest = [(-sign, term) for sign, term in terms if not prober.is_own(term)]
        later = {t: prober.sole_binder(t) for _, t in rest if not prober.is_outer(t)}
        if not own or not all(binder and is_closed(binder.set) for binder in later.values()):
            return _NOTHING
        if later and all(term in later or is_closed(term) for _, term in rest):
            return _NOTHING  # It would only cut the ends off the set, the same for every row.
        if later and operator == "==":
            return self._all(self._isolated(terms, side) for side in ("<=", ">="))
        for _, term in terms:
            prober.require(term, Need.NUMBER)
        if own[0][0] < 0:
            own, rest = ([(-sign, term) for sign, term in side] for side in (own, rest))
            operator = MIRRORED[operator]
        for k, (sign, term) in enumerate(rest):
            if binder := later.get(term):
                extreme = "max" if operator.startswith("<") == (sign > 0) else "min"
                kind = types.arithmetic([term.type])
                rest[k] = sign, Aggregate(term.span, kind, extreme, Loop((binder,), ((),)), term)
        zero = Literal(own[0][1].span, INT, 0)
        return self._match(_sum(own), operator, _sum(rest) if rest else zero)


def _is_call(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Call) and expr.operator in names


def _is_formula(expr: Expr) -> bool:
    """Whether it can only be true or false. A Boolean input may be `none` outside its index."""
    return isinstance(expr, Call) and expr.type == BOOL and expr.operator != "if"


def is_equality(test: Test) -> bool:
    return isinstance(test, Membership) or test.operator == "=="


def _end(tests: Sequence[Test], key: Expr, side: str) -> Expr | None:
    matches = (test for test in tests if isinstance(test, Match) and test.key is key)
    return next((match.value for match in matches if match.operator[0] in (side, "=")), None)


def _call(name: str, *operands: Expr) -> Expr:
    return Call(operands[0].span, types.arithmetic(a.type for a in operands), name, operands)


def _sum(terms: Sequence[_Term]) -> Expr:
    signed = [term if sign > 0 else _call("neg", term) for sign, term in terms]
    return signed[0] if len(signed) == 1 else _call("+", *signed)
