"""Grounding a chunk, statement by statement."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data import ragged
from ccm.data.containers import describe
from ccm.data.predictions import Prediction
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.tables import has_tables, untabled
from ccm.errors import DataError, suggestion
from ccm.ground import mesos, overflow, rules
from ccm.ground.blocks import Block, Origin, Ranked
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Domains
from ccm.ground.evaluate.nodes import Const, Read, Reduce, call
from ccm.ground.expressions import Grounder
from ccm.ground.problem import LazyRule, Problem
from ccm.ground.scores import ScoreSite, require_lengths, score_site
from ccm.ground.variables import VariableArray, declare_variables, restricted
from ccm.language.check.program import Constraint, Expr

_MOST_MATERIALISED = 6_000_000

Statement = Constraint | Expr
Values = Mapping[str, Any]


@dataclass
class GroundTemplate:
    """All that is ground before the score tables are read. With tables it gives a `Problem`."""

    grounder: Grounder
    sites: list[ScoreSite] = field(default_factory=list)
    materialised: list[Block] = field(default_factory=list)
    lazy: list[LazyRule] = field(default_factory=list)
    global_constraints: list[GlobalConstraint] = field(default_factory=list)
    ranked: list[Ranked] = field(default_factory=list)

    @property
    def cells(self) -> int:
        """Roughly how many array elements it holds."""
        domains = self.grounder.domains
        rules_ = sum(block.node.widest for block in self.materialised) + _MOST_MATERIALISED * len(
            self.lazy
        )
        rules_ += sum(each.rule.node.widest for each in self.ranked)
        tables = sum(site.layout.total + site.frame.size for site in self.sites)
        return rules_ + tables + len(domains) + len(domains.pool.members)

    def add_global_constraints(self, constraints: Iterable[Constraint]) -> None:
        for constraint in constraints:
            origin = Origin.of(constraint)
            self.global_constraints += [
                rules.ground_global(self.grounder, each, origin) for each in constraint.globals
            ]

    def add(self, statements: Iterable[Statement]) -> None:
        grounder = self.grounder
        for statement in statements:
            if isinstance(statement, Expr):
                self.materialised.extend(rules.term_blocks(grounder, statement))
                continue
            if statement.globals:
                self.add_global_constraints([statement])
            if statement.priority is not None or grounder.program.is_relaxed:
                for each in rules.ranked_blocks(grounder, statement):
                    self.ranked += [each] if isinstance(each, Ranked) else []
                    self.materialised += [each] if isinstance(each, Block) else []
                continue
            blocks = _materialised(rules.constraint_blocks(grounder, statement))
            if blocks is None:
                self.lazy.append(functools.partial(rules.constraint_blocks, grounder, statement))
            self.materialised.extend(blocks or ())

    def over(self, instances: Sequence[Instance]) -> GroundTemplate:
        """A copy for other instances, which have the same sets and indexes."""
        grounder = self.grounder.over(instances)
        return GroundTemplate(
            grounder,
            self.sites,
            [*self.materialised],
            [*self.lazy],
            [*self.global_constraints],
            [*self.ranked],
        )

    def problem(self, given: Sequence[Values | None] | None = None) -> Problem:
        grounder = self.grounder
        tables = [site.read_table(grounder.instances) for site in self.sites]
        for site, table in zip(self.sites, tables):
            if not site.score.learn and site.looks_like_probabilities(table):
                grounder.context.warn_once(
                    site.score,
                    f"the scores in `{site.score.name}` all lie between 0 and 1, so they always "
                    "favour true; if they are probabilities, give log(p / (1 - p))",
                )
        with np.errstate(over="ignore"):
            problem = self.problem_with(tables, given)
        terms = (block for block in self.materialised if block.origin.kind == "objective")
        numbers = (
            *tables,
            *(site.weight for site in self.sites),
            *(b.ceiling(grounder.domains) for b in terms),
        )
        if any(map(overflow.is_huge, numbers)):
            overflow.require_finite_top(problem)
            return replace(problem, has_huge_scores=True)
        return problem

    def problem_with(
        self, tables: Sequence[Array], given: Sequence[Values | None] | None = None
    ) -> Problem:
        """The problem with these flat score tables, one for each of `sites`."""
        grounder = self.grounder
        materialised = [
            site.block(table) for site, table in zip(self.sites, tables) if site.frame.size
        ]
        materialised += self.materialised
        if given and any(values is not None for values in given):
            materialised += _given_blocks(grounder, given)
        return Problem(
            grounder.program,
            grounder.root.size,
            grounder.variables,
            grounder.domains,
            materialised,
            self.lazy,
            self.global_constraints,
            self.cells,
            self.ranked,
        )


def ground(
    context: Context,
    instances: Sequence[Instance],
    given: Sequence[Values | None] | None = None,
    shrink: bool = True,
) -> Problem:
    """Without `shrink`, variables keep their declared sets, and mesos' domains are rules."""
    program = context.program
    template = start_template(Grounder(context, instances), shrink)
    template.add([*program.terms, *program.constraints])
    return template.problem(given)


def start_template(grounder: Grounder, shrink: bool = True) -> GroundTemplate:
    """A template with the variables, the mesos and the score sites, and no statement yet."""
    program = grounder.program
    for score in program.scores:
        require_lengths(grounder, score)
    grounder.variables, grounder.domains = declare_variables(grounder)
    template = GroundTemplate(grounder)
    for array in grounder.variables.values():
        template.materialised.extend(_empty_domains(array))
    sites = [mesos.meso_site(grounder, meso) for meso in program.mesos]
    predicted = [(site, site.read_predictions(grounder.instances)) for site in sites]
    template.materialised.extend(_predict_domains(grounder, predicted, shrink))
    for site, predictions in predicted:
        template.materialised.extend(mesos.reward_blocks(grounder, site, predictions))
    template.sites = [score_site(grounder, score) for score in program.scores]
    return template


def _materialised(blocks: Iterator[Block]) -> list[Block] | None:
    """The blocks as a list, or None if they are too large. Either way, errors are raised now."""
    materialised: list[Block] = []
    cells = 0
    for block in blocks:
        cells += block.node.widest
        materialised = [*materialised, block] if cells <= _MOST_MATERIALISED else []
    return materialised if cells <= _MOST_MATERIALISED else None


def _empty_domains(array: VariableArray) -> Iterator[Block]:
    if not array.values.count.all():
        is_empty = ragged.full(ragged.pick(array.values.count, array.instance) == 0, len(array.ids))
        origin = Origin("domain", array.declared.name, array.declared.span)
        yield Block(origin, Const(False, int(is_empty.sum())), array.instance[is_empty])


def _predict_domains(
    grounder: Grounder, predicted: list[tuple[mesos.MesoSite, list[list[Prediction]]]], shrink: bool
) -> list[Block]:
    """Narrow the variables to the values that mesos predict: in place, or else by these rules."""
    pairs = [pair for each in predicted for pair in mesos.predicted_options(grounder, *each)]
    if not pairs:
        return []
    ids, options = map(np.concatenate, zip(*pairs))
    shrunk = restricted(grounder.domains, ids, options)
    if shrink:
        grounder.domains = shrunk
        return []
    blocks = []
    for array in grounder.variables.values():
        covered = np.intersect1d(ids, array.ids)
        counts = shrunk.size[covered]
        values = Const(shrunk.options(covered).astype(array.dtype), int(counts.sum()))
        allowed = Reduce(
            "or", call("same", Read(covered.repeat(counts), array.dtype), values), counts
        )
        origin = Origin("domain", array.declared.name, array.declared.span)
        blocks.append(Block(origin, allowed, shrunk.instance[covered]))
    return [block for block in blocks if block.size]


def read_values(
    variables: Mapping[Any, VariableArray], tables: Sequence[Values | None], what: str
) -> Iterator[tuple[VariableArray, Array, Array]]:
    """For each array, the variables that each instance's `tables` fix, and their values."""
    arrays = {array.declared.name: array for array in variables.values()}
    for table in tables:
        if not isinstance(table, Mapping | None):
            raise DataError(f"{what} must map variables' names to values, not {describe(table)}")
        for name in table or ():
            if name not in arrays:
                raise DataError(
                    f"{what} has `{name}`, which is no variable{suggestion(name, arrays)}"
                )
    for name, array in arrays.items():
        yield array, *array.encode([table.get(name) if table else None for table in tables])


def _without_tables(grounder: Grounder, values: Values | None, instance: Instance) -> Values | None:
    if not isinstance(values, Mapping) or not has_tables(values):
        return values
    read = untabled(grounder.program, values, instance)
    return {name: read[name] for name in values}


def _given_blocks(grounder: Grounder, given: Sequence[Values | None]) -> Iterator[Block]:
    given = [_without_tables(grounder, *each) for each in zip(given, grounder.instances)]
    for array, ids, values in read_values(grounder.variables, given, "`given`"):
        if len(ids):
            yield holding(array, ids, values, grounder.domains)


def holding(array: VariableArray, ids: Array, values: Array, domains: Domains) -> Block:
    """A rule that holds these variables of the array to these values."""
    node = call("same", Read(ids, array.dtype), Const(values, len(ids)))
    return Block(Origin("given", array.declared.name, None), node, domains.instance[ids])
