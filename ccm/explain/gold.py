"""The gold check: how often annotated data breaks each rule."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMError, counted, show
from ccm.explain.case import statement_rule
from ccm.explain.findings import abridged, present, spell
from ccm.ground.blocks import Block, Origin
from ccm.ground.context import Context
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.expressions import Grounder
from ccm.ground.rules import constraint_blocks, ground_global
from ccm.ground.variables import declare_variables
from ccm.inference import batch
from ccm.language.check.program import Constraint

_CHUNK = 128
_EXAMPLES = 3
_VALUES_SHOWN = 8
_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Violation:
    """A grounding that gold values break. `instance` counts from 1; `values` are those it reads."""

    instance: int
    id: Any
    bindings: dict[str, Any]
    values: dict[str, Any]

    def __str__(self) -> str:
        bound = f" for {spell(self.bindings)}" if self.bindings else ""
        values = [f"{name} = {show(value)}" for name, value in self.values.items()]
        read = f": {', '.join(abridged(values, _VALUES_SHOWN))}" if values else ""
        return _instance_title(self.instance, self.id) + bound + read


@dataclass
class RuleTally:
    """One rule's counts. A grounding that reads an unknown value is `unchecked`."""

    constraint: Constraint = field(repr=False)
    groundings: int = 0
    unchecked: int = 0
    broken: int = 0
    instances: int = 0
    """How many instances break it."""
    reads_variables: bool = False
    examples: list[Violation] = field(default_factory=list)

    @property
    def never_grounds(self) -> bool:
        """It had no grounding, or the data settled each before a variable was read."""
        is_idle = not (self.reads_variables or self.broken or self.constraint.formula.is_constant)
        return is_idle or not self.groundings

    def add(self, other: RuleTally) -> None:
        """Take in the counts of a later chunk."""
        self.groundings += other.groundings
        self.unchecked += other.unchecked
        self.broken += other.broken
        self.instances += other.instances
        self.reads_variables |= other.reads_variables
        self.examples = [*self.examples, *other.examples][:_EXAMPLES]

    def lines(self) -> Iterator[str]:
        """The verdict, with examples under it."""
        title = statement_rule(Origin.of(self.constraint)).title
        yield f"  {title}{', soft' if self.constraint.is_soft else ''}: {self._verdict()}"
        yield from (f"      {example}" for example in self.examples)

    def _verdict(self) -> str:
        if self.never_grounds:
            return "never grounds"
        checked = self.groundings - self.unchecked
        if not checked:
            return f"{counted(self.groundings, 'grounding')}, none with all its gold values"
        rest = f"; no gold values for {self.unchecked:,} more" if self.unchecked else ""
        if not self.broken:
            return f"holds in {counted(checked, 'grounding')}{rest}"
        share = f"{self.broken:,} of {counted(checked, 'grounding')}"
        return f"broken in {share}, in {counted(self.instances, 'instance')}{rest}"

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        rule, counts = self.constraint, ("groundings", "unchecked", "broken", "instances")
        return present(
            {"name": rule.name, "path": rule.span.source.path, "line": rule.span.line}
            | {"soft": rule.is_soft, "never_grounds": self.never_grounds}
            | {name: getattr(self, name) for name in counts}
            | {"examples": [present(vars(example)) for example in self.examples]}
        )


@dataclass
class GoldReport:
    """`errors` has a message for each instance that could not be checked."""

    rules: list[RuleTally]
    instances: int = 0
    with_gold: int = 0
    errors: list[str] = field(default_factory=list)

    @property
    def breaks_hard_rules(self) -> bool:
        """Whether any gold values break a rule that is not soft."""
        return any(rule.broken and not rule.constraint.is_soft for rule in self.rules)

    def __str__(self) -> str:
        lines = [f"{counted(self.instances, 'instance')}, {self.with_gold:,} with gold values"]
        if len(self.errors) < self.instances:
            lines += [line for rule in self.rules for line in rule.lines()]
        if self.errors:
            lines.append(f"{counted(len(self.errors), 'instance')} could not be checked:")
            lines += [f"  {error}" for error in abridged(self.errors, _ERRORS_SHOWN)]
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return vars(self) | {"rules": [rule.to_dict() for rule in self.rules]}


def check_gold(
    context: Context, instances: Iterable[Instance], common: Instance | None = None
) -> GoldReport:
    """Count the groundings that gold values break. It needs no scores and no training.

    `gold:` formulas play no part.
    """
    report = GoldReport([RuleTally(rule) for rule in context.program.constraints])
    source = iter(instances)
    while chunk := list(islice(source, _CHUNK)):
        _check(context, chunk, common, report)
    return report


def _check(
    context: Context, chunk: Sequence[Instance], common: Instance | None, report: GoldReport
) -> None:
    """Halves a chunk until each faulty instance stands alone."""
    try:
        with batch.as_errors():
            gold = _Gold(context, batch.prepare(context, chunk, common), report.instances)
            tallies = [gold.tally(rule.constraint) for rule in report.rules]
    except CCMError as error:
        if len(chunk) > 1:
            _check(context, chunk[: len(chunk) // 2], common, report)
            _check(context, chunk[len(chunk) // 2 :], common, report)
            return
        report.instances += 1
        name = chunk[0].get("id") if isinstance(chunk[0], Mapping) else None
        report.errors.append(f"{_instance_title(report.instances, name)}: {error}")
        return
    report.instances += len(chunk)
    report.with_gold += gold.annotated
    for total, tally in zip(report.rules, tallies):
        total.add(tally)


class _Gold:
    """A chunk's gold values, as an assignment in which some variables are unknown."""

    def __init__(self, context: Context, instances: Sequence[Instance], before: int) -> None:
        self.before = before
        self.grounder = grounder = Grounder(context, instances)
        grounder.variables, grounder.domains = declare_variables(grounder)
        domains = grounder.domains
        choice, self.is_known = np.zeros(len(domains), np.intp), np.zeros(len(domains), bool)
        for variable, array in grounder.variables.items():
            ids, values = array.encode([instance.get(variable.name) for instance in instances])
            choice[ids] = domains.option_of(ids, values.astype(np.int64))
            self.is_known[ids] = True
        self.annotated = len(np.unique(domains.instance[self.is_known]))
        self.is_known |= domains.is_outside
        self.assignment = Assignment(domains, choice)

    def tally(self, constraint: Constraint) -> RuleTally:
        tally, culprits = RuleTally(constraint), set()
        # As a hard rule it needs no penalty, which may be still to learn.
        clauses = tuple(replace(each, distance=None) for each in constraint.clauses)
        hard = replace(constraint, clauses=clauses, penalty=None, learned=False, priority=None)
        for block in constraint_blocks(self.grounder, hard, every=True):
            culprits.update(self._count_block(block, tally))
        for written in constraint.globals:
            grounded = ground_global(self.grounder, written, Origin.of(constraint))
            culprits.update(self._count_global(grounded, tally))
        tally.instances = len(culprits)
        tally.examples.sort(key=lambda example: example.instance)
        return tally

    def _count_block(self, block: Block, tally: RuleTally) -> list[int]:
        rows, ids = scopes.scope(block.node)
        is_open = np.bincount(rows[~self.is_known[ids]], minlength=block.size) > 0
        broken = np.flatnonzero(~block.node.values(self.assignment) & ~is_open)
        self._count(tally, is_open, broken, ids)
        for row in broken[:_EXAMPLES]:
            bindings = block.bindings(row, self.grounder.symbols)
            tally.examples.append(self._violation(block.instance[row], bindings, ids[rows == row]))
        return block.instance[broken].tolist()

    def _count_global(self, constraint: GlobalConstraint, tally: RuleTally) -> list[int]:
        unknown = constraint.instance[~self.is_known[constraint.ids]]
        is_open = np.bincount(unknown, minlength=len(constraint.lengths)) > 0
        broken = np.flatnonzero(constraint.broken(self.assignment) & ~is_open)
        self._count(tally, is_open, broken, constraint.ids)
        for number in broken[:_EXAMPLES]:
            tally.examples.append(
                self._violation(number, {}, constraint.ids[constraint.instance == number])
            )
        return broken.tolist()

    def _count(self, tally: RuleTally, is_open: Array, broken: Array, read: Array) -> None:
        tally.groundings += len(is_open)
        tally.unchecked += int(is_open.sum())
        tally.broken += len(broken)
        tally.reads_variables |= len(read) > 0

    def _violation(self, number: int, bindings: dict[str, Any], ids: Array) -> Violation:
        grounder = self.grounder
        values: dict[str, Any] = {}
        for array in grounder.variables.values():
            own = np.intersect1d(ids, array.ids)
            read = grounder.symbols.unpack(self.assignment.read(own, array.dtype))
            values |= dict(zip(map(array.place, own), read))
        name = grounder.instances[number].get("id")
        return Violation(self.before + int(number) + 1, name, bindings, values)


def _instance_title(number: int, name: Any) -> str:
    return f"instance {number}" + ("" if name is None else f" (id {show(name)})")
