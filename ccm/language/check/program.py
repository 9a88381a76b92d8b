"""The checked program: typed expressions and the declarations that they refer to.

Everything here compares by identity, so declarations and bound names serve as keys.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ccm.language.check.patterns import Pattern
from ccm.language.check.types import Type
from ccm.language.source import Source, Span
from ccm.limits import Limits

Target = str | tuple["Target", ...]


@dataclass(frozen=True, eq=False)
class Expr:
    span: Span = field(repr=False)
    type: Type = field(repr=False)

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)

    @cached_property
    def uses(self) -> frozenset[object]:
        """The declarations and binders that this mentions, at any depth."""
        own = [self.binder] if isinstance(self, Bound) else []
        declared = [self.declaration] if isinstance(self, Entry | Named | External) else []
        return frozenset([*own, *declared]).union(*(child.uses for child in self.children))

    @cached_property
    def is_constant(self) -> bool:
        return not any(isinstance(used, Var) for used in self.uses)

    @property
    def spelling(self) -> object:
        """Equal, and hashable, for expressions that are written alike once `def`s are opened."""
        parts = (child.spelling for child in self.children)
        match self:
            case Literal():
                return "literal", type(self.value), self.value
            case Bound():
                return self.binder
            case Named():
                return self.declaration
            case Entry() | External():
                return self.declaration, *parts
            case Call():
                return self.operator, *parts
        return self

    def walk(self) -> Iterator[Expr]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, eq=False)
class Literal(Expr):
    value: Any


@dataclass(frozen=True, eq=False)
class Bound(Expr):
    """The current value of a binder."""

    binder: Binder


@dataclass(frozen=True, eq=False)
class Named(Expr):
    """A declared set, or a whole array."""

    declaration: Set | Input | Var


@dataclass(frozen=True, eq=False)
class Entry(Expr):
    """An entry of an input or a variable, with one index for each of its axes."""

    declaration: Input | Var
    indices: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.indices


@dataclass(frozen=True, eq=False)
class Call(Expr):
    """An operator or a built-in function.

    `and`, `or` and `+` take any number of arguments; `a - b` is `a + neg(b)`, `a -> b` is
    `not a or b`, and `same` is exact equality. `members`, `range` and `union` make sets.
    """

    operator: str
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class External(Expr):
    declaration: Extern
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Aggregate(Expr):
    """`forall`, `exists`, `sum`, `min`, `max`, `alldifferent`, `set`, `list` or `bag` of a loop.

    The part of a `where` that mentions variables is the `guard`; the rest filters the loop.
    """

    operator: str
    loop: Loop
    body: Expr
    guard: Expr | None = None

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.loop.expressions, *([self.guard] if self.guard else []), self.body)


@dataclass(frozen=True, eq=False)
class Global(Expr):
    """A global constraint over a whole variable array. `operator` is its name, such as `tree`."""

    operator: str
    variable: Var
    pattern: Pattern | None = None

    @property
    def children(self) -> tuple[Expr, ...]:
        return (Named(self.span, self.type, self.variable),)


@dataclass(frozen=True, eq=False)
class Binder:
    """A name, or a pattern of names, that runs over a set. An index's bare set has no name."""

    target: Target | None
    set: Expr


@dataclass(frozen=True, eq=False)
class Loop:
    """Nested binders, each with the constant conditions that are tested once it is bound."""

    binders: tuple[Binder, ...] = ()
    filters: tuple[tuple[Expr, ...], ...] = ()

    def __add__(self, inner: Loop) -> Loop:
        return Loop(self.binders + inner.binders, self.filters + inner.filters)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*(b.set for b in self.binders), *(f for level in self.filters for f in level))

    @property
    def is_filtered(self) -> bool:
        return any(self.filters)


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    span: Span = field(repr=False)


@dataclass(frozen=True, eq=False)
class Set(Declaration):
    """Defined by an expression, or given by the data: as tuples where it has `components`."""

    member: Type
    definition: Expr | None = None
    components: tuple[Expr, ...] = ()
    default: tuple[Any, ...] | None = None
    """Its members where the data does not list them."""


@dataclass(frozen=True, eq=False)
class Input(Declaration):
    index: Loop
    type: Type
    values: Expr | None
    """The set that its entries belong to, if its type is one."""
    outside: Literal | None
    default: Expr | None


@dataclass(frozen=True, eq=False)
class Weight(Input):
    """What `weight = learned` reads: a number from training or the data, which no formula sees."""

    table: str

    @staticmethod
    def key(table: str) -> str:
        return f"{table}_weight"


@dataclass(frozen=True, eq=False)
class Var(Declaration):
    index: Loop
    type: Type
    values: Expr
    outside: Literal | None


@dataclass(frozen=True, eq=False)
class Extern(Declaration):
    pass


@dataclass(frozen=True, eq=False)
class Learn:
    span: Span
    learner: str | None
    options: Mapping[str, Any]
    per: tuple[Expr, ...]
    features: tuple[Expr, ...]
    sample: Expr | None


@dataclass(frozen=True, eq=False)
class Axis:
    """An expression after `on`, and the set that orders its entries."""

    expr: Expr
    values: Expr


@dataclass(frozen=True, eq=False)
class Score(Declaration):
    index: Loop
    axes: tuple[Axis, ...]
    repeat: Loop
    """The binders after `for`."""
    weight: Expr | None
    default: Expr | None
    learn: Learn | None


@dataclass(frozen=True, eq=False)
class Meso(Declaration):
    index: Loop
    members: tuple[Expr, ...]
    """Expressions, or `list` aggregates for generators."""
    domains: int | None
    """How many predictions shrink domains; None is all. Likewise `constraints`."""
    constraints: int | None
    parts: bool | frozenset[int]
    ties: bool
    keep: Expr | None
    ignore: Expr | None
    weight: Expr | None
    optional: bool
    """Whether an instance may lack its table, which then holds no predictions."""
    learn: Learn | None


@dataclass(frozen=True, eq=False)
class Clause:
    """A formula, and the leading `forall`s over which it is grounded."""

    loop: Loop
    formula: Expr
    distance: Expr | None = None
    """Under a penalty per unit: how far the formula's sides are from holding, or 0."""


@dataclass(frozen=True, eq=False)
class Constraint:
    name: str | None
    span: Span = field(repr=False)
    formula: Expr
    clauses: tuple[Clause, ...]
    """With `globals`, the formula taken apart. A soft constraint has one clause."""
    globals: tuple[Global, ...] = ()
    penalty: Expr | None = None
    learned: bool = False
    priority: int | None = None
    """With one, it has a penalty too, which stays out of the objective."""
    default: Literal | None = None
    """A learned penalty's value where neither training nor the data gives one."""

    @property
    def is_soft(self) -> bool:
        """Whether an answer may break it."""
        return self.learned or self.penalty is not None

    @cached_property
    def title(self) -> str:
        """Its name, or else its place."""
        return self.name or f"line {self.span.line}"


@dataclass(frozen=True, eq=False)
class Show:
    """A line of text for each round of the loop. It reads variables as inputs of the same name."""

    name: str
    span: Span = field(repr=False)
    loop: Loop
    pieces: tuple[Expr, ...]
    separator: str
    along: Input | None
    """The successors in whose order lists run."""
    members: Set | None
    """The set whose members the lines name, if they are no part of the answer."""


@dataclass(frozen=True, eq=False)
class Program:
    """A whole model. Under `minimize`, `terms` are as written, and lowest is best."""

    sources: tuple[Source, ...]
    limits: Limits
    declarations: Mapping[str, Declaration]
    constraints: tuple[Constraint, ...]
    terms: tuple[Expr, ...]
    minimize: bool
    gold: tuple[Constraint, ...]
    warnings: Mapping[Span, str]
    shows: tuple[Show, ...] = ()
    is_relaxed: bool = False
    """Whether its hard rules, global constraints aside, only have the highest priority."""

    @cached_property
    def has_priorities(self) -> bool:
        return self.is_relaxed or any(each.priority is not None for each in self.constraints)

    @cached_property
    def variables(self) -> tuple[Var, ...]:
        return tuple(d for d in self.declarations.values() if isinstance(d, Var))

    @cached_property
    def switches(self) -> tuple[Input, ...]:
        """The inputs that pick one of a few listed values. Groundings are kept for each value."""
        inputs = (d for d in self.declarations.values() if isinstance(d, Input))
        return tuple(
            d for d in inputs if not d.index.binders and d.values and spelled_out(d.values)
        )

    @cached_property
    def data_keys(self) -> frozenset[str]:
        """All that an instance may have."""
        declared = (
            name
            for name, each in self.declarations.items()
            if isinstance(each, Input | Var | Score | Meso)
            or (isinstance(each, Set) and each.definition is None)
        )
        return frozenset(["id", *declared, *self.scalars])

    @cached_property
    def scores(self) -> tuple[Score, ...]:
        return tuple(d for d in self.declarations.values() if isinstance(d, Score))

    @cached_property
    def mesos(self) -> tuple[Meso, ...]:
        return tuple(d for d in self.declarations.values() if isinstance(d, Meso))

    @cached_property
    def weights(self) -> tuple[Weight, ...]:
        return tuple(d for d in self.declarations.values() if isinstance(d, Weight))

    @cached_property
    def real_inputs(self) -> tuple[str, ...]:
        """The names of the inputs that are one real, learned weights included."""
        inputs = (d for d in self.declarations.values() if isinstance(d, Input))
        return tuple(d.name for d in inputs if d.type.kind == "real" and not d.index.binders)

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        """The data's keys of the learned penalties and weights."""
        penalties = (rule.title for rule in self.constraints if rule.learned)
        return (*penalties, *(weight.name for weight in self.weights))


def spelled_out(values: Expr) -> tuple[Any, ...] | None:
    """The members of a set that the model lists in full, otherwise None."""
    match values:
        case Named(declaration=Set(definition=Expr() as definition)):
            return spelled_out(definition)
        case Call(operator="members", arguments=members):
            literals = [member.value for member in members if isinstance(member, Literal)]
            return tuple(dict.fromkeys(literals)) if len(literals) == len(members) else None
        case Call(operator="union", arguments=sets):
            lists = [members for members in map(spelled_out, sets) if members is not None]
            joined = dict.fromkeys(member for members in lists for member in members)
            return tuple(joined) if len(lists) == len(sets) else None
    return None


def needs_data(expr: Expr) -> bool:
    """Whether its value can differ between instances."""
    return any(
        needs_data(used.definition) if isinstance(used, Set) and used.definition else True
        for used in expr.uses
        if isinstance(used, Declaration)
    )


def variable_at_constant_index(expr: Expr) -> Var | None:
    if isinstance(expr, Entry) and isinstance(expr.declaration, Var):
        return expr.declaration if all(index.is_constant for index in expr.indices) else None
    return None


def unguarded_entries(expr: Expr) -> Iterator[Entry]:
    if isinstance(expr, Entry) and variable_at_constant_index(expr):
        yield expr
        return
    is_guard = isinstance(expr, Call) and expr.operator in ("and", "or", "if")
    if isinstance(expr, Call | Entry | External):
        for child in expr.children[: 1 if is_guard else None]:
            yield from unguarded_entries(child)


def arrays_indexed_by(declared: Set, program: Program) -> list[tuple[str, int]]:
    """The name of each array that has the set as an axis, and the depth of that axis."""
    if declared.default is not None:
        return []  # It is never read off an array.
    return [
        (array.name, depth)
        for array in program.declarations.values()
        if isinstance(array, Input | Score | Meso) and not declared.components
        for depth, binder in enumerate(array.index.binders)
        if isinstance(binder.set, Named) and binder.set.declaration is declared
    ]
