"""The lowered program. `core/interpreter/program.hpp` has the same types, field for field.

Declarations become numbered items, bound names become numbered slots, and string functions are
numbered too. Where an item's number is optional, -1 means none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from ccm.language.check.patterns import Automaton


class Expr(NamedTuple):
    """With a `loop`, the operands are taken once for each of its bindings."""

    op: str
    operands: Sequence[Expr] = ()
    number: int = 0
    """The slot of `bound`, the function of `call`, or the item that any other reads."""
    literal: Any = None
    loop: Sequence[Binder] = ()
    is_constant: bool = True
    may_stop_early: bool = False
    """Whether a quantifier that is decided may skip the rest, since nothing there can fail."""

    def items(self) -> Iterator[int]:
        if self.op in ("input", "variable", "named"):
            yield self.number
        yield from items_of(*self.operands, *self.loop)


class Limit(NamedTuple):
    """A condition that narrows a range: the value is at least `end + above`, or at most
    `end - below`.
    """

    end: Expr
    above: int | None
    below: int | None


class JoinNeed(Enum):
    """As in `check/probes.py`. A member for which a `FILTER` is false is dropped."""

    VALUE = 0
    ORDERED = 1
    NUMBER = 2
    FILTER = 3


class JoinProbe(NamedTuple):
    expr: Expr
    need: JoinNeed
    step: int
    loop: Sequence[Binder] = ()
    """The later binder that it reads."""


class JoinSide(Enum):
    EQUAL = 0
    LOWER = 1
    UPPER = 2


class JoinEnd(NamedTuple):
    key: int
    side: JoinSide
    is_strict: bool
    value: Expr


class JoinSearch(NamedTuple):
    """The members whose keys fit all the ends, for some binding of the loop."""

    loop: Sequence[Binder]
    ends: Sequence[JoinEnd]


class Join(NamedTuple):
    """What a binder does for each outer row: if the probes hold, it tries what any search finds."""

    item: int
    """Its index. Without one, the set is a range, and the member is the one search's one key."""
    probes: Sequence[JoinProbe]
    extreme_slots: Sequence[int]
    searches: Sequence[JoinSearch]

    def items(self) -> Iterator[int]:
        yield from [self.item] if self.item >= 0 else []
        yield from items_of(*(probe.expr for probe in self.probes))
        for search in self.searches:
            yield from items_of(*search.loop, *(end.value for end in search.ends))


class JoinKey(NamedTuple):
    expr: Expr
    is_equated: bool


class JoinPlan(NamedTuple):
    """How a join's index is built, by one pass over the binder's set."""

    slot: int
    probes: Sequence[JoinProbe]
    later_probes: Sequence[JoinProbe]
    extremes: Sequence[Expr]
    """Parts of the ends that read no bound name."""
    keys: Sequence[Sequence[JoinKey]]
    """For each search."""
    has_only_limits: bool
    """Whether the binder's limits say as much, so that a range needs no index."""

    def items(self) -> Iterator[int]:
        for probe in (*self.probes, *self.later_probes):
            yield from items_of(probe.expr, *probe.loop)
        yield from items_of(*self.extremes, *(key.expr for keys in self.keys for key in keys))


class Binder(NamedTuple):
    slot: int
    set: Expr
    limits: Sequence[Limit] = ()
    filters: Sequence[Expr] = ()
    """The conditions that are no limits."""
    conditions: Sequence[Expr] = ()
    """All in their written order, for a set that is no range."""
    join: Join | None = None

    def items(self) -> Iterator[int]:
        return items_of(self.set, *self.conditions, self.join)


def items_of(*parts: Expr | Binder | Join | JoinPlan | None) -> Iterator[int]:
    """The items that these read."""
    return (item for part in parts if part for item in part.items())


class Stage(Enum):
    """When an item is loaded."""

    SHARED = 0
    """Once: it depends on bound data alone."""
    KEY = 1
    """For each instance, to find its ground template."""
    SHAPE = 2
    """Once for each ground template."""
    INSTANCE = 3


class Kind(Enum):
    DATA_SET = 0
    SET = 1
    INDEX = 2
    JOIN = 3
    INPUT = 4
    VARIABLE = 5
    SCORES = 6
    PREDICTIONS = 7


class Type(Enum):
    """Of an array's entries. Scores on one Boolean have `BOOL`."""

    BOOL = 0
    INT = 1
    REAL = 2
    STR = 3
    MEMBER = 4


@dataclass(eq=False)
class Item:
    kind: Kind
    name: str | None = None
    """Its key in the data or the result."""
    type: Type = Type.MEMBER
    stage: Stage = Stage.INSTANCE
    index: int = -1
    values: int = -1
    """The set that its entries belong to."""
    axes: Sequence[int] = ()
    """Sets: an index's or a join's own, a score's after `on`, or those of a set's tuples."""
    loop: Sequence[Binder] = ()
    """Of an index that has a `where`."""
    definition: Expr | None = None
    """A set's members, the default of an input or a score, or `true` for an optional meso."""
    weight: Expr | None = None
    outside: Expr | None = None
    plan: JoinPlan | None = None
    arrays: Sequence[tuple[str, int]] = ()
    """That a set may be read off, each with the depth at which it is indexed by the set."""
    convert: Callable[[Any], Any] | None = None
    """Reads what the core does not: an entry in another form, or a set off those arrays."""
    needs_strings: bool = False
    """Whether a rule was judged safe on the assumption that the set holds only strings."""
    needs_integers: bool = False
    is_learned: bool = False
    lists_tuples: bool = False

    def needs(self) -> set[int]:
        own = items_of(*self.loop, self.definition, self.weight, self.plan)
        return {self.index, self.values, *self.axes, *own} - {-1}


@dataclass
class Rule:
    loop: Sequence[Binder]
    formula: Expr
    penalty: Expr | None
    name: int
    """Among `rule_names`, if its violations are reported."""
    statement: int
    """The rules of one statement share its limit on groundings."""
    is_checkable: bool
    """Whether running it on one assignment meets every fault that any assignment could."""
    is_cached: bool = False
    """Whether its factors belong to the ground template."""
    distance: Expr | None = None
    """What the penalty is multiplied by, if it is per unit."""
    has_priority: bool = False
    """The core takes such a rule as hard, unless it costs nothing. Most instances can keep them
    all, and any other is solved in stages.
    """


@dataclass
class Objective:
    term: Expr
    is_cached: bool = False


@dataclass
class Score:
    table: int
    loop: Sequence[Binder]
    """The binders of its index, then those after `for`."""
    axes: Sequence[Expr]
    weight: Expr | None
    """If it reads bound names; otherwise the table has it."""
    is_direct: bool
    """Whether each axis is a variable's options, so that the table serves as it stands."""
    is_cached: bool = False


class Member(NamedTuple):
    loop: Sequence[Binder]
    expr: Expr
    entries: Sequence[Expr]
    """The member is left out where one of these does not exist."""


class Meso(NamedTuple):
    predictions: int
    loop: Sequence[Binder]
    members: Sequence[Member]
    domains: int | None
    constraints: int | None
    has_parts: bool
    lengths: Sequence[int] | None
    ties: bool
    keep: int
    ignore: int
    weight: Expr | None


class Transitivity(NamedTuple):
    """What `clusters` means in the place of rules. The members must be all integers, or if it
    `takes_strings`, all strings; the core declines any other instance.
    """

    orders: str
    """Some of `<`, `=` and `>`: it covers the entries `[a, b]` whose ends compare so."""
    needs_cliques: bool
    """Whether a pair with no entry must be apart. Every entry must then be covered, and no two may
    have the same ends.
    """
    takes_strings: bool


class Global(NamedTuple):
    name: str
    variable: int
    automaton: Automaton | None
    letter: int
    """The function from a value to the automaton's column."""
    reading: Transitivity | None = None


@dataclass
class Lowered:
    minimize: bool
    most_cells: float
    most_groundings: float
    items: list[Item] = field(default_factory=list)
    """Each comes after those that it needs."""
    rules: list[Rule] = field(default_factory=list)
    objectives: list[Objective] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    mesos: list[Meso] = field(default_factory=list)
    globals: list[Global] = field(default_factory=list)
    slots: int = 0
    functions: list[Callable[..., Any]] = field(default_factory=list)
    rule_names: list[str] = field(default_factory=list)
    labels: list[tuple[int, str]] = field(default_factory=list)
    """A variable's set, and a literal compared with it, which draws a warning if no member."""
    opened: Callable[[Any], Any] | None = None
    """The outermost level of an array, a tensor or a frame as a list or a dict."""
    as_floats: Callable[[Any], Any] | None = None
    """A NumPy array of any numbers as one of native floats, or else None."""
    unspelt: Callable[[str], Any] | None = None
    """The number or Boolean that an object's key spells."""
    attach: Callable[[Any, Any, Any], None] | None = None
    """Is given each result with its data and common data, if `Result.clusters` may need those."""
    axes: Any = None
    """What `Result.to_frame` needs, if every index is a range or a set of strings."""
    attach_axes: Callable[[Any, Any, Any], None] | None = None
    """As `attach`, for any other result."""
    lookalikes: set[str] = field(default_factory=set)
    """The other Unicode forms of literals. One in the data draws a warning."""
