"""Ground examples with their gold, and the gradients of their objectives.

An objective is linear in each score table, penalty and weight. So its gradient counts the entries
that an assignment selects, and the gradient of log Z is the expectation of those counts.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.blocks import Block
from ccm.ground.build import start_template
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.expressions import Grounder
from ccm.ground.mesos import unweighted_rewards
from ccm.ground.problem import Problem
from ccm.inference import pipeline
from ccm.inference.evaluation import evaluate
from ccm.inference.marginals import expectations
from ccm.inference.outcome import Outcome
from ccm.language.check.program import Var
from ccm.learn import problems
from ccm.learn.gold import ground_rules

Gradients = dict[str, Array]
"""For a score, all examples' tables, flat and end to end; otherwise a number for each example."""


class GoldBatch:
    """Examples that can be differentiated by the scores, learned penalties and weights in `names`.

    `gold` has the gold option of each entry of each variable, or -1 where it is latent. The
    domains that mesos predict are left out, since they may not hold the gold. Without
    `constraints`, the rules only limit the values that latent variables take in the gold.
    """

    def __init__(
        self,
        context: Context,
        examples: Sequence[Instance],
        gold: Mapping[Var, Array],
        names: Collection[str],
        constraints: bool = True,
    ) -> None:
        program, self.size = context.program, len(examples)
        template = self._template = start_template(Grounder(context, examples), shrink=False)
        template.materialised = [b for b in template.materialised if b.origin.kind != "domain"]
        template.add([*program.terms, *(program.constraints if constraints else ())])
        self._sites = {site.score.name: site for site in template.sites if site.score.name in names}
        self._penalties = [r.title for r in program.constraints if r.learned and r.title in names]
        self._weights = {w.table: w.name for w in program.weights if w.name in names}
        """By the name of its table, the key of each weight."""
        self._unweighted = {
            site.score.name: site.read_table(examples)
            for site in template.sites
            if site.score.name in self._weights
        }
        self._rewards = [
            block
            for meso in program.mesos
            if meso.name in self._weights
            for block in unweighted_rewards(template.grounder, meso)
        ]
        self.domains = template.grounder.domains
        options = np.zeros(len(self.domains), np.intp)
        for variable, array in template.grounder.variables.items():
            options[array.ids] = gold[variable]
        self.observed, self.choice = options >= 0, np.maximum(options, 0)
        """For each variable, whether the gold fixes it, and to which option."""
        self._problem: Problem | None = None
        self._limits: Sequence[Block] | None = None
        self._has_gold: Array | None = None
        self._gold_rules: Problem | None = None
        """What a gold assignment must satisfy. It is None if the gold fixes every variable."""
        if not self.observed.all():
            hard = [c for c in program.constraints if not (c.is_soft or constraints)]
            rules = ground_rules(template.grounder, [*program.gold, *hard])
            fixed = problems.fixing(rules, self.choice, self.observed)
            self._gold_rules = problems.with_blocks(rules, fixed)

    def problem(self) -> Problem:
        """The problem under the scores and penalties in the examples."""
        self._problem = self._problem or self._narrowed(self._template.problem())
        return self._problem

    def _narrowed(self, problem: Problem) -> Problem:
        """No weight changes what the priorities leave, so that is found once."""
        if not problem.ranked:
            return problem
        if self._limits is None:
            self._limits = pipeline.narrowed(problem)[0].materialised[len(problem.materialised) :]
        return replace(problem, ranked=()).plus(*self._limits)

    def best(self, problem: Problem, seconds: float) -> Outcome:
        """Solve a variation on `problem()`."""
        return pipeline.solve(problem, seconds=seconds)

    def loss_augmented(self, problem: Problem, cost: float = 1.0) -> Problem:
        """The problem in which each variable that differs from its gold value earns `cost`."""
        wrong = problems.differing(problem, self.choice, self.observed, cost)
        return problems.with_blocks(problem, wrong)

    def as_gold(self, problem: Problem) -> Problem:
        """The problem of choosing among the gold assignments."""
        if self._gold_rules:
            return problems.with_rules(problem, self._gold_rules)
        return problems.with_blocks(problem, problems.fixing(problem, self.choice, self.observed))

    def best_gold(self, problem: Problem, seconds: float = math.inf) -> tuple[Array, Array]:
        """The best-scoring gold assignment, and its objective in each example; -inf if none."""
        if self._gold_rules is None:
            return self.choice, evaluate(problem, self.choice).objective
        outcome = pipeline.solve(self.as_gold(problem), seconds=seconds)
        return outcome.choice, outcome.objective

    def gold_choice(self, problem: Problem, seconds: float = math.inf) -> tuple[Array, Array]:
        """The best-scoring gold assignment, and whether each example has one.

        No weight changes either when the gold fixes every variable, so then they are found once.
        """
        if self._has_gold is not None and self._gold_rules is None:
            return self.choice, self._has_gold
        choice, objective = self.best_gold(problem, seconds)
        self._has_gold = objective > -math.inf
        return choice, self._has_gold

    def is_wrong(self, choice: Array) -> Array:
        """For each example, whether the assignment is not among the gold ones."""
        if self._gold_rules:
            return ~evaluate(self._gold_rules, choice).is_feasible
        return np.bincount(self.domains.instance[choice != self.choice], minlength=self.size) > 0

    def gradients(self, problem: Problem, *assignments: tuple[Array, Array]) -> Gradients:
        """The gradient of Σ factor × objective. Each pair is a choice, and a factor per example."""
        readers = [(Assignment(self.domains, choice), factors) for choice, factors in assignments]
        gradients = self._zeros()
        for block in self._counted_blocks(problem):
            rows = np.arange(block.size)
            for reader, factors in readers:
                values = block.node.values(reader)
                self._add(gradients, block, rows, values, factors[block.instance])
        return gradients

    def log_partition(self, problem: Problem, factors: Array) -> tuple[Array, Gradients]:
        """Each example's log Z, and the gradient of Σ factor × log Z.

        log Z is NaN where no exact method applies. Such an example adds nothing to the gradient,
        and neither does one with no assignment.
        """
        blocks, gradients = self._counted_blocks(problem), self._zeros()
        found = expectations(problem, blocks, sample=False)
        for block, (rows, values, probabilities) in zip(blocks, found.of_blocks):
            self._add(gradients, block, rows, values, probabilities * factors[block.instance[rows]])
        return found.log_z, gradients

    def owners(self, name: str) -> Array:
        """The example to which each entry of that gradient belongs."""
        if name in self._sites:
            return ragged.owners(self._sites[name].layout.counts)
        return np.arange(self.size)

    def entries(self, name: str, tables: Sequence[Any]) -> Array:
        """Other tables of the examples, as that gradient is laid out."""
        if name not in self._sites:
            return np.array(tables, float)
        return self._sites[name].read_table([{name: table} for table in tables])

    def _is_learned_rule(self, block: Block) -> bool:
        return block.is_soft_rule and block.origin.title in self._penalties

    def _counted_blocks(self, problem: Problem) -> list[Block]:
        """Blocks that give the entry which a score selects, a meso's match, or a violation."""
        wanted = self._sites.keys() | self._weights
        sites = [site for site in self._template.sites if site.score.name in wanted]
        blocks = [site.slot_block() for site in sites if site.frame.size] + self._rewards
        rules = problems.soft_rules(problem) if self._penalties else ()
        return blocks + [block for block in rules if self._is_learned_rule(block)]

    def _zeros(self) -> Gradients:
        tables = {name: np.zeros(site.layout.total) for name, site in self._sites.items()}
        scalars = *self._penalties, *self._weights.values()
        return tables | {name: np.zeros(self.size) for name in scalars}

    def _add(self, into: Gradients, block: Block, rows: Array, values: Array, mass: Array) -> None:
        """Count those rows of the block as having those values, each with some mass."""
        title = block.origin.title
        if block.is_soft_rule:
            into[title] -= np.bincount(block.instance[rows], mass * values, self.size)
            return
        if title in self._weights:
            earned = mass * self._earned(block, rows, values)
            into[self._weights[title]] += np.bincount(block.instance[rows], earned, self.size)
        if title in self._sites:
            own, mass = into[title], mass * ragged.pick(self._sites[title].weight, rows)
            # A row that selects no entry has the value -1, and goes to a bin that is dropped.
            own += np.bincount(values.astype(np.intp, copy=False) + 1, mass, len(own) + 1)[1:]

    def _earned(self, block: Block, rows: Array, values: Array) -> Array:
        """What those rows add to the objective at a weight of 1. No weight changes a -inf."""
        if block.origin.kind == "meso":
            assert block.weight is not None
            return block.weight[rows] * values
        entries = np.append(self._unweighted[block.origin.title], 0)[values.astype(np.intp)]
        return np.where(entries > -math.inf, entries, 0)
