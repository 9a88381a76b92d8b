"""Losses as functions of the tables and penalties in the data, for those who compute them."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Sequence

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, ModelError
from ccm.ground.blocks import Block
from ccm.ground.build import start_template
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.inference import ladder
from ccm.inference.marginals import expectations
from ccm.inference.outcome import assess
from ccm.learn import problems
from ccm.learn.gold import ground_rules, read_gold

Gradients = dict[str, Array]
"""For each name, the entries of all examples' tables, or their penalties, one after another."""

Term = tuple[Array, Gradients]
"""A value for each example, and its gradient."""


class Objectives:
    """The objectives of some examples, to be differentiated by the scores or penalties `names`."""

    def __init__(
        self, context: Context, examples: Sequence[Instance], names: Collection[str]
    ) -> None:
        program, self._names = context.program, names
        self._gold = read_gold(context, examples)
        template = start_template(Grounder(context, examples), shrink=False)
        template.materialised = [
            block for block in template.materialised if block.origin.kind != "domain"
        ]
        template.add([*program.terms, *program.constraints])
        problem = self._problem = template.problem()
        self._sites = {site.score.name: site for site in template.sites if site.score.name in names}
        self._blocks = [site.slot_block() for site in self._sites.values() if site.frame.size]
        learned = {rule.title for rule in program.constraints if rule.learned} & set(names)
        self._blocks += [b for b in problems.soft_rules(problem) if b.origin.title in learned]
        self._among_gold = problems.with_blocks(
            problems.with_rules(problem, ground_rules(template.grounder, program.gold)),
            problems.fixing(problem, self._gold.choice, self._gold.observed),
        )

    def hinge(self) -> Term:
        """By how much the best gold fails to beat each answer by its number of wrong variables."""
        margins = problems.differing(self._problem, self._gold.choice, self._gold.observed)
        rival = self._best(problems.with_blocks(self._problem, margins))
        return self._difference(rival, self._of_gold(summed=False))

    def likelihood(self) -> Term:
        """Minus the log of the summed probability of the gold assignments."""
        return self._difference(self._summed(self._problem), self._of_gold(summed=True))

    def _of_gold(self, summed: bool) -> Term:
        if self._gold.observed.all():
            found = assess(self._problem, choice := self._gold.choice)
            return np.where(found.is_feasible, found.objective, -math.inf), self._counts(choice)
        return self._summed(self._among_gold) if summed else self._best(self._among_gold)

    def _best(self, problem: Problem) -> Term:
        outcome = ladder.solve(problem)
        return outcome.objective, self._counts(outcome.choice)

    def _summed(self, problem: Problem) -> Term:
        found = expectations(problem, self._blocks, sample=False)
        if not found.exact.all():
            raise ModelError(
                "the likelihood needs exact marginals, and this model's variables are too closely "
                "tied for them; use the hinge loss"
            )
        gradients = self._zeros()
        for block, distribution in zip(self._blocks, found.of_blocks):
            self._add(gradients, block, *distribution)
        return found.log_z, gradients

    def _counts(self, choice: Array) -> Gradients:
        gradients, reader = self._zeros(), Assignment(self._problem.domains, choice)
        for block in self._blocks:
            rows = np.arange(block.size)
            self._add(gradients, block, rows, block.node.values(reader), np.ones(block.size))
        return gradients

    def owners(self, name: str) -> Array:
        """The example to which each entry of that gradient belongs."""
        if name in self._sites:
            return ragged.owners(self._sites[name].layout.counts)
        return np.arange(self._problem.instances)

    def _zeros(self) -> Gradients:
        return {name: np.zeros(len(self.owners(name))) for name in self._names}

    def _add(self, into: Gradients, block: Block, rows: Array, values: Array, mass: Array) -> None:
        """Count those rows of the block as having those values, each with some mass."""
        own = into[block.origin.title]
        if block.is_soft_rule:
            own -= np.bincount(block.instance[rows], mass * values, len(own))
        else:
            mass = mass * ragged.pick(self._sites[block.origin.title].weight, rows)
            # The first bin takes what is off the axes.
            own += np.bincount(values.astype(np.intp) + 1, mass, len(own) + 1)[1:]

    def _difference(self, anything: Term, gold: Term) -> Term:
        """An example whose gold is not allowed has no loss."""
        usable = gold[0] > -math.inf
        if not usable.all():
            rules = " or ".join(f"`{rule}`" for rule in self._gold.broken) or "a score of -inf"
            message = f"an example whose gold is ruled out by {rules} adds nothing to the loss"
            warnings.warn(message, CCMWarning, stacklevel=2)
        losses = np.subtract(anything[0], gold[0], out=np.zeros(len(usable)), where=usable)
        return np.maximum(losses, 0), {
            name: np.where(usable[self.owners(name)], anything[1][name] - gold[1][name], 0)
            for name in self._names
        }
