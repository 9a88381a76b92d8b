"""The gold annotation of a chunk of examples: the variables it fixes, and the rules it breaks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.blocks import Block
from ccm.ground.build import GroundTemplate
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.evaluate.nodes import call
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.variables import declare_variables
from ccm.inference import pipeline
from ccm.inference.evaluation import evaluate
from ccm.inference.parts.copies import free_scope
from ccm.language.check.program import Constraint, Var
from ccm.learn import problems

_MOST_OPTIONS = 200
"""Unit propagation tries each option in turn, so it leaves larger domains to the solver."""


@dataclass(frozen=True, eq=False)
class Gold:
    """One of the assignments that the annotation allows.

    `choice` has an option for each ground variable. `observed` marks the variables on which all
    such assignments agree; the others are latent.
    """

    grounder: Grounder
    choice: Array
    observed: Array
    rules: Problem
    """The model's constraints alone, with any learned penalty at 1."""

    @cached_property
    def assignment(self) -> Assignment:
        """The values of `choice`."""
        return Assignment(self.grounder.domains, self.choice)

    @cached_property
    def broken(self) -> dict[str, Array]:
        """For each hard rule that the gold breaks, its violated groundings in each example.

        A rule with a priority counts where the gold costs more under it than it has to.
        """
        hard = pipeline.narrowed(self.rules)[0].changed(
            lambda block: block if block.is_hard else None
        )
        return {rule: n for rule, n in violations(hard, self.choice).items() if n.any()}

    def options(self) -> dict[Var, Array]:
        """For each variable, the gold option of each entry in the chunk, or -1 if it is latent."""
        options = np.where(self.observed, self.choice, -1)
        return {variable: options[array.ids] for variable, array in self.grounder.variables.items()}

    def soft_violations(self) -> Iterator[tuple[str, Array]]:
        """For each block of a soft rule: its title, and which observed groundings are violated."""
        for block, is_known, violated in self._soft_rows():
            yield block.origin.title, violated[is_known]

    def violations(self) -> dict[str, Array]:
        """For each rule, hard or soft, its violated groundings in each example."""
        soft: dict[str, Array] = {}
        for block, is_known, violated in self._soft_rows():
            counts = np.bincount(
                block.instance[violated & is_known], minlength=self.rules.instances
            )
            soft[block.origin.title] = soft.get(block.origin.title, 0) + counts
        # A rule with a priority stands in both.
        return soft | {rule: np.maximum(n, soft.get(rule, 0)) for rule, n in self.broken.items()}

    def _soft_rows(self) -> Iterator[tuple[Block, Array, Array]]:
        for block in (*problems.soft_rules(self.rules), *(each.cost for each in self.rules.ranked)):
            is_known = problems.reads_only(block.node, self.observed)
            yield block, is_known, block.violated(block.node.values(self.assignment))

    def values(self, variable: Var) -> list[Any]:
        """Each example's values in the form of a result, with None for the latent ones."""
        array = self.grounder.variables[variable]
        values = self.grounder.symbols.unpack(self.assignment.read(array.ids, array.dtype))
        observed = self.observed[array.ids].tolist()
        return array.nested([value if seen else None for value, seen in zip(values, observed)])


def violations(problem: Problem, choice: Array) -> dict[str, Array]:
    """For each rule, by its title, the violated groundings in each instance."""
    found: dict[str, Array] = {}
    for origin, counts in evaluate(problem, choice).violations.items():
        if origin.kind == "constraint":
            found[origin.title] = found.get(origin.title, 0) + counts
    return found


def ground_rules(grounder: Grounder, rules: Iterable[Constraint]) -> Problem:
    """A problem of these rules alone, over the grounder's variables."""
    template = GroundTemplate(grounder)
    template.add(rules)
    return template.problem_with([])


def with_unit_scalars(context: Context, examples: Sequence[Instance]) -> list[Instance]:
    """The examples with 1 for each learned penalty and weight, so that they can be ground."""
    units = dict.fromkeys(context.program.scalars, 1.0)
    return [{**example, **units} for example in examples] if units else list(examples)


def read_gold(context: Context, examples: Sequence[Instance]) -> Gold:
    """The values in the examples, and those that the `gold` formulas or the hard rules imply."""
    grounder, choice, observed = _given(context, examples)
    formulas = ground_rules(grounder, context.program.gold)
    rules = ground_rules(grounder, context.program.constraints)
    if context.program.gold:
        choice, observed, is_possible = _complete(formulas, choice, observed)
        if not is_possible.all():
            message = "no assignment agrees with both the gold values and the `gold` formulas"
            raise DataError(message, context.program.gold[0].span)
    if not observed.all():
        choice, observed = _follow_rules(formulas, rules, choice, observed)
    return Gold(grounder, choice, observed, rules)


def unknown_gold(context: Context, examples: Sequence[Instance]) -> Gold:
    """For examples with no gold values, where it would be slow and idle to follow the rules."""
    grounder, choice, observed = _given(context, examples)
    return Gold(grounder, choice, np.zeros_like(observed), ground_rules(grounder, ()))


def _given(context: Context, examples: Sequence[Instance]) -> tuple[Grounder, Array, Array]:
    grounder = Grounder(context, with_unit_scalars(context, examples))
    grounder.variables, grounder.domains = declare_variables(grounder)
    domains = grounder.domains
    choice, observed = np.zeros(len(domains), np.intp), domains.size == 1
    for variable, array in grounder.variables.items():
        ids, values = array.encode([example.get(variable.name) for example in grounder.instances])
        choice[ids], observed[ids] = domains.option_of(ids, values.astype(np.int64)), True
    return grounder, choice, observed


def _follow_rules(
    formulas: Problem, rules: Problem, choice: Array, observed: Array
) -> tuple[Array, Array]:
    """`choice` and `observed`, with the values that the hard rules imply.

    Groundings that read only observed variables are left out, since annotation may break them.
    """

    def open_part(block: Block) -> Block | None:
        return block.where(~problems.reads_only(block.node, observed)) if block.is_hard else None

    def softened(block: Block) -> Block:
        return replace(block, node=call("not", block.node), weight=np.array(-1.0))

    global_constraints = [
        s.only(_instances_with(rules, s.ids[~observed[s.ids]])) for s in rules.global_constraints
    ]
    hard = replace(
        rules.changed(open_part),
        global_constraints=[s for s in global_constraints if len(s.ids)],
    )
    if not (hard.materialised or hard.lazy or hard.global_constraints):
        return choice, observed
    choice, observed, is_possible = _complete(problems.with_rules(formulas, hard), choice, observed)
    if not is_possible.all():
        # The completion that breaks the fewest groundings shows which rules are at fault.
        soft = replace(hard, global_constraints=[]).changed(softened)
        nearest = problems.with_rules(formulas, soft).only(~is_possible)
        nearest = problems.with_blocks(nearest, problems.fixing(nearest, choice, observed))
        choice = np.where(
            is_possible[rules.domains.instance], choice, pipeline.solve(nearest).choice
        )
    return choice, observed


def _complete(rules: Problem, choice: Array, observed: Array) -> tuple[Array, Array, Array]:
    """Give the latent variables values that the rules allow.

    Gives that choice, the variables on which all such choices agree, and which examples have one.
    To find those variables, it asks for a choice that differs as much as it can, until none does.
    """
    if observed.all():
        return choice, observed, evaluate(rules, choice).is_feasible
    owner = rules.domains.instance
    guess, is_forced = _propagate_units(rules, choice, ~observed)
    if (observed | is_forced).all() and (is_possible := evaluate(rules, guess).is_feasible).all():
        return guess, observed | is_forced, is_possible
    problem = problems.with_blocks(rules, problems.fixing(rules, guess, observed | is_forced))
    outcome = pipeline.solve(problem)
    is_possible = outcome.objective > -math.inf
    choice = np.where(is_possible[owner], outcome.choice, choice)
    is_fixed, in_doubt = ~observed & is_possible[owner], is_possible
    while (tried := is_fixed & ~is_forced & in_doubt[owner]).any():
        rest = problem.only(_instances_with(rules, np.flatnonzero(tried)))
        other = pipeline.solve(problems.with_blocks(rest, problems.differing(rest, choice, tried)))
        moved = tried & (other.choice != choice)
        is_fixed, in_doubt = is_fixed & ~moved, _instances_with(rules, np.flatnonzero(moved))
    return choice, observed | is_fixed, is_possible


def _propagate_units(rules: Problem, choice: Array, is_open: Array) -> tuple[Array, Array]:
    """One round of unit propagation: the new choice, and the variables that it forced.

    A variable is forced if the groundings in which it is the only open one leave it one option.
    A solver is slow to prove this of thousands at once, as where a formula defines an array.
    """
    domains = rules.domains
    sizes = np.where(is_open & (domains.size <= _MOST_OPTIONS), domains.size, 0)
    units = [_unit_rows(block, is_open) for block in rules.blocks() if block.is_hard]
    left, forced = np.zeros(len(choice), np.intp), choice.copy()
    for option in range(sizes.max()):
        is_allowed = option < sizes
        trial = Assignment(domains, np.where(is_allowed, option, choice))
        for block, ids in units:
            is_allowed[ids[~block.node.values(trial)]] = False
        left += is_allowed
        forced[is_allowed] = option
    return np.where(left == 1, forced, choice), left == 1


def _unit_rows(block: Block, is_open: Array) -> tuple[Block, Array]:
    """The groundings that read exactly one open variable, and that variable."""
    rows, ids = free_scope(block, is_open)
    is_unit = np.bincount(rows, minlength=block.size) == 1
    return block.where(is_unit), ids[is_unit[rows]]


def _instances_with(problem: Problem, ids: Array) -> Array:
    return np.bincount(problem.domains.instance[ids], minlength=problem.instances) > 0
