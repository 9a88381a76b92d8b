"""Mini-batches that are ground once, and solved again for each value of the weights.

The objective is linear in the tables, so its gradient is a count of the selected entries.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.ground.blocks import Block
from ccm.ground.build import start_template
from ccm.ground.context import Context
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.scores import ScoreSite
from ccm.inference import ladder
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import Replanner
from ccm.inference.dynamic.rung import solve_graph
from ccm.inference.marginals import expectations
from ccm.inference.outcome import Outcome, assess
from ccm.language.check.program import Var
from ccm.learn import problems
from ccm.learn.examples import CHUNK, in_chunks
from ccm.learn.gold import ground_rules, with_unit_penalties
from ccm.learn.learned import learned_tables
from ccm.learn.local.independent import choose_learners, fit_table, require_rows
from ccm.learn.structured.weights import Design, LinearScore, Weights
from ccm.learn.task import Progress, Survey, Task
from ccm.learn.trained import Trained

Counts = dict[str, Array]
"""For each key of `Parameters.weights`, a number for each row of its design and each class."""

PENALTIES = ""
"""The key of the learned penalties among the names of the scores."""

_EFFORT = 500
"""As on the ladder of exact methods."""


class Parameters:
    """The weights of all learned scores and penalties. Mesos are trained locally, and held fixed.

    Without `constraints`, the rules take no part, and penalties are counted as in local training.
    """

    def __init__(self, task: Task, found: Survey, constraints: bool = True) -> None:
        program = task.context.program
        tables = learned_tables(program)
        learners = choose_learners(table for table in tables if table in program.mesos)
        mesos = {name: fit_table(task, found.rows[name], fit) for name, fit in learners.items()}
        rows = [found.rows[table.name] for table in tables if table.name not in mesos]
        for each in rows:
            require_rows(task, each)
        self.constraints = constraints
        self.fixed = Trained(task.sets, mesos, found.penalties(program))
        self.scores = {each.table.name: LinearScore(each) for each in rows}
        self.penalties = list(self.fixed.penalties) if constraints else []
        self.weights = {name: score.weights for name, score in self.scores.items()}
        if self.penalties:
            self.weights[PENALTIES] = Weights(len(self.penalties), 1)

    def trained(self, values: Mapping[str, Array] | None = None) -> Trained:
        """The model with these values of the weights; by default, their averages."""
        values = values or {name: weights.averaged() for name, weights in self.weights.items()}
        scores = {name: score.learned(values[name]) for name, score in self.scores.items()}
        joint = zip(self.penalties, values[PENALTIES][:, 0].tolist()) if self.penalties else ()
        fixed = self.fixed
        return Trained(fixed.sets, {**fixed.tables, **scores}, {**fixed.penalties, **dict(joint)})


class MiniBatch:
    """Some examples, ground without the domains that mesos predict."""

    def __init__(
        self,
        context: Context,
        parameters: Parameters,
        examples: Sequence[Instance],
        designs: Mapping[str, Design],
        gold: Mapping[Var, Array],
    ) -> None:
        program = context.program
        self.parameters, self.designs, self.size = parameters, designs, len(examples)
        template = self._template = start_template(Grounder(context, examples), shrink=False)
        template.materialised = [
            block for block in template.materialised if block.origin.kind != "domain"
        ]
        template.add([*program.terms, *(program.constraints if parameters.constraints else ())])
        self._sites = {s.score.name: s for s in template.sites if s.score.name in designs}
        self._given = {s: s.read_table(examples) for s in template.sites if not s.score.learn}
        self.domains = template.grounder.domains
        options = np.zeros(len(self.domains), np.intp)
        for variable, array in template.grounder.variables.items():
            options[array.ids] = gold[variable]
        self.observed, self.choice = options >= 0, np.maximum(options, 0)
        """Which variables the gold fixes, and their options."""
        self._is_narrow = not (template.lazy or template.global_constraints)
        self._planner = Replanner()
        self._is_possible: Array | None = None
        self._gold_rules: Problem | None = None
        if not self.observed.all():
            hard = [c for c in program.constraints if not (c.is_soft or parameters.constraints)]
            rules = ground_rules(template.grounder, [*program.gold, *hard])
            fixed = problems.fixing(rules, self.choice, self.observed)
            self._gold_rules = problems.with_blocks(rules, fixed)

    def problem(self) -> Problem:
        """The problem under the present weights."""
        sites = self._template.sites
        tables = [self._given[s] if s in self._given else self._table(s) for s in sites]
        problem = self._template.problem_with(tables)
        if not (names := self.parameters.penalties):
            return problem
        costs = dict(zip(names, self.parameters.weights[PENALTIES].values[:, 0]))

        def repriced(block: Block) -> Block:
            is_learned = self._penalty_number(block) is not None
            return (
                replace(block, weight=np.array(-costs[block.origin.title])) if is_learned else block
            )

        return problems.changed(problem, repriced)

    def best(self, problem: Problem, seconds: float) -> Outcome:
        """Solve a variation on `problem()`.

        Elimination goes first for as long as it settles most examples: the rules keep their
        tables from one epoch to the next, so it is far quicker here than the LP.
        """
        outcome = Outcome(problem)
        if self._is_narrow and any(problem.coupling()):
            solve_graph(FactorGraph(problem), outcome, _EFFORT, self._planner)
            self._is_narrow = bool(2 * outcome.is_open.sum() < self.size)
        if outcome.is_open.any():
            ladder.solve(problem, seconds=seconds, outcome=outcome)
        return outcome

    def _table(self, site: ScoreSite) -> Array:
        name = site.score.name
        entries = self.parameters.weights[name].apply(self.designs[name])
        if site.index.kept is None:
            return entries.reshape(-1)
        table = np.zeros((site.index.layout.total, entries.shape[1]))
        table[site.index.kept] = entries
        return table.reshape(-1)

    def _penalty_number(self, block: Block) -> int | None:
        names = self.parameters.penalties
        is_learned = block.is_soft_rule and block.origin.title in names
        return names.index(block.origin.title) if is_learned else None

    def as_gold(self, problem: Problem) -> Problem:
        """The problem of choosing among the gold assignments."""
        if self._gold_rules:
            return problems.with_rules(problem, self._gold_rules)
        return problems.with_blocks(problem, problems.fixing(problem, self.choice, self.observed))

    def best_gold(self, problem: Problem, seconds: float = math.inf) -> tuple[Array, Array]:
        """The best-scoring gold assignment, and its objective in each example; -inf if none."""
        if self._gold_rules is None:
            return self.choice, assess(problem, self.choice).objective
        outcome = ladder.solve(self.as_gold(problem), seconds=seconds)
        return outcome.choice, outcome.objective

    def gold_choice(self, problem: Problem, seconds: float = math.inf) -> tuple[Array, Array]:
        """As `best_gold`, with only whether each example has one, which no weight changes."""
        if self._is_possible is not None and self._gold_rules is None:
            return self.choice, self._is_possible
        choice, objective = self.best_gold(problem, seconds)
        self._is_possible = objective > -math.inf
        return choice, self._is_possible

    def is_wrong(self, choice: Array) -> Array:
        """For each example, whether the assignment is not among the gold ones."""
        if self._gold_rules:
            return ~assess(self._gold_rules, choice).is_feasible
        return np.bincount(self.domains.instance[choice != self.choice], minlength=self.size) > 0

    def counts(self, problem: Problem, *assignments: tuple[Array, Array]) -> Counts:
        """The gradient of a sum of objectives: each is a choice, and a factor for each example."""
        readers = [(Assignment(self.domains, choice), factors) for choice, factors in assignments]
        counts = self._no_counts()
        for block in self._counted_blocks(problem):
            for reader, factors in readers:
                values = block.node.values(reader)
                self._add(counts, block, np.arange(block.size), values, factors[block.instance])
        return counts

    def expected(self, problem: Problem, factors: Array) -> tuple[Counts, Array, Array]:
        """The gradient of Σ factor × log Z; each example's log Z; and whether that is exact."""
        blocks, counts = self._counted_blocks(problem), self._no_counts()
        found = expectations(problem, blocks)
        for block, (rows, values, probabilities) in zip(blocks, found.of_blocks):
            self._add(counts, block, rows, values, probabilities * factors[block.instance][rows])
        return counts, found.log_z, found.exact

    def _counted_blocks(self, problem: Problem) -> list[Block]:
        blocks = [site.slot_block() for site in self._sites.values() if site.frame.size]
        terms = problems.soft_rules(problem) if self.parameters.penalties else ()
        return blocks + [block for block in terms if self._penalty_number(block) is not None]

    def _no_counts(self) -> Counts:
        weights = self.parameters.weights
        return {
            name: np.zeros((design.matrix.shape[0], weights[name].values.shape[1]))
            for name, design in self.designs.items()
        }

    def _add(self, counts: Counts, block: Block, rows: Array, values: Array, mass: Array) -> None:
        """Count those rows of the block as having those values, each with some mass."""
        if (number := self._penalty_number(block)) is not None:
            counts[PENALTIES][number] -= mass @ values
            return
        site, own = self._sites[block.origin.title], counts[block.origin.title]
        mass = mass * ragged.pick(site.weight, rows)
        # The first bin takes what is off the axes.
        table = np.bincount(values + 1, mass, site.layout.total + 1)[1:].reshape(-1, own.shape[1])
        own += table if site.index.kept is None else table[site.index.kept]


def _design(matrix: sparse.csr_array, instance: Array, first: int, size: int) -> Design:
    rows = slice(*instance.searchsorted([first, first + size]))
    return Design.of(matrix[rows], instance[rows] - first)


def make_batches(
    task: Task, parameters: Parameters, found: Survey, numbers: Array, size: int
) -> list[MiniBatch]:
    """The examples with these numbers, in that order, `size` at a time."""
    context, count = task.context, len(parameters.penalties)
    identity = Design.of(sparse.eye_array(count, format="csr"), np.zeros(count, np.intp))
    shared = {PENALTIES: identity} if count else {}

    def work(chunk: Sequence[Instance], start: int) -> list[MiniBatch]:
        examples = parameters.fixed.complete(context, with_unit_penalties(context, chunk))
        grounder, batches = Grounder(context, examples), []
        features = {name: score.features(grounder) for name, score in parameters.scores.items()}
        for first in range(0, len(examples), size):
            own = examples[first : first + size]
            designs = {name: _design(*each, first, size) for name, each in features.items()}
            members = numbers[start + first :][: len(own)].tolist()
            gold = {v: np.concatenate([o[k] for k in members]) for v, o in found.options.items()}
            batches.append(MiniBatch(context, parameters, own, designs | shared, gold))
        task.report(Progress("grounding", start + len(chunk), len(numbers)))
        return batches

    step = size * max(1, CHUNK // size)
    chunks = in_chunks(work, task.examples, size=step, order=numbers.tolist())
    return [batch for batches in chunks for batch in batches]
