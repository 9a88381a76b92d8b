"""Labelling unlabelled instances: with a model's best answers, or a distribution over them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ccm.data import ragged
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.build import GroundTemplate, start_template
from ccm.ground.expressions import Grounder
from ccm.ground.scores import ScoreSite
from ccm.inference import pipeline
from ccm.inference.ranking import best_k
from ccm.inference.sums import Distribution
from ccm.learn.examples import in_chunks
from ccm.learn.features.extraction import extract
from ccm.learn.features.rows import Rows, TableRows
from ccm.learn.gold import ground_rules
from ccm.learn.learned import Values, axes_of, clause_of, groups_of
from ccm.learn.semisupervised.projection import Projection
from ccm.learn.task import Progress, Task
from ccm.learn.trained import Trained

T = TypeVar("T")

_CHUNK = 256
_NEGLIGIBLE = 1e-4
"""A class that is expected less often than this in a row makes no training row."""


@dataclass(eq=False)
class UnlabeledPool:
    """The unlabelled instances, which are labelled afresh in each round."""

    task: Task
    instances: Sequence[Instance]
    constraints: bool
    source: str
    """The argument that the instances come from, for errors."""
    first: int
    """The instances before this one are not part of the pool."""
    skipped: set[int] = field(default_factory=set)
    """The instances that had no answer in some round."""
    _earlier: dict[tuple[int, int], tuple[GroundTemplate, Projection]] = field(default_factory=dict)
    """Each chunk's rules are ground once, with the penalties of the first round."""

    def __len__(self) -> int:
        return len(self.instances) - self.first

    def best(
        self, model: Trained, stage: str, k: int, solver: str, seconds: float
    ) -> list[Instance]:
        """The instances as examples, once for each of their k best answers."""

        def label(chunk: Sequence[Instance], start: int) -> list[Instance]:
            template = self._ground(model, chunk, shrink=True)
            template.add(template.grounder.program.constraints if self.constraints else ())
            problem = template.problem()
            if k == 1:
                ranks = [pipeline.solve(problem, solver, seconds)]
            else:
                ranks = best_k(problem, k, solver, seconds)
            answered = [np.flatnonzero(rank.objective > -math.inf).tolist() for rank in ranks]
            self._skip(start, len(chunk), answered[0] if ranks else [])
            values = [problem.decode(rank.choice) for rank in ranks]
            return [{**chunk[n], **own[n]} for own, each in zip(values, answered) for n in each]

        return self._required([each for chunk in self._chunks(label, stage) for each in chunk])

    def expected(
        self, model: Trained, stage: str, names: Collection[str], temperature: float, steps: int
    ) -> dict[str, TableRows]:
        """Those scores' rows, each with every class, weighted by the projected distribution."""
        task, program = self.task, self.task.context.program
        tables = {s.name: TableRows(s, task.seed) for s in program.scores if s.name in names}

        def label(chunk: Sequence[Instance], start: int) -> dict[str, dict[Values, Rows]]:
            key = start, len(chunk)
            earlier, projection = self._earlier.get(key, (None, None))
            template = self._ground(model, chunk, shrink=False, earlier=earlier)
            grounder = template.grounder
            if projection is None:
                rules = ground_rules(grounder, program.constraints if self.constraints else ())
                projection = Projection(rules, temperature, task.seed)
                self._earlier[key] = template, projection
            sites = [s for s in template.sites if s.score.name in tables and s.frame.size]
            blocks = [site.slot_block() for site in sites]
            found = projection(template.problem(), blocks, steps)
            is_answered, rows = found.log_z != -math.inf, {}
            self._skip(start, len(chunk), np.flatnonzero(is_answered).tolist())
            for site, (own, slots, mass) in zip(sites, found.of_blocks):
                table = tables[site.score.name]
                table.axes = axes_of(grounder, site.score, table.axes)
                mass = mass * is_answered[site.frame.instance[own]]
                rows[site.score.name] = _weighted_rows(grounder, site, (own, slots, mass))
            return rows

        for chunk in self._chunks(label, stage):
            for name, rows in chunk.items():
                tables[name].add(rows)
        self._required(len(self.skipped) < len(self))
        return tables

    def _ground(
        self,
        model: Trained,
        chunk: Sequence[Instance],
        shrink: bool,
        earlier: GroundTemplate | None = None,
    ) -> GroundTemplate:
        """All but the constraints. Between rounds, only a learned meso changes what is ground."""
        context = self.task.context
        instances = model.complete(context, chunk)
        if earlier and not any(meso.learn for meso in context.program.mesos):
            return earlier.over(instances)
        grounder = Grounder(context, instances)
        if earlier:
            grounder.share_symbols(earlier.grounder)
        template = start_template(grounder, shrink)
        template.add(context.program.terms)
        return template

    def _chunks(self, work: Callable[[Sequence[Instance], int], T], stage: str) -> Iterator[T]:
        def reported(chunk: Sequence[Instance], start: int) -> T:
            self.task.report(Progress(stage, start, len(self)))
            return work(chunk, start)

        numbers = range(self.first, len(self.instances))
        return in_chunks(reported, self.instances, self.source, _CHUNK, numbers)

    def _skip(self, start: int, size: int, answered: Collection[int]) -> None:
        self.skipped.update(self.first + start + k for k in set(range(size)) - set(answered))

    def _required(self, labels: T) -> T:
        if not labels:
            raise DataError(
                f"no instance in `{self.source}` has an answer that the constraints allow"
            )
        return labels


def _weighted_rows(grounder: Grounder, site: ScoreSite, found: Distribution) -> dict[Values, Rows]:
    _, slots, mass = found
    learn, index = clause_of(site.score), site.index
    assert index.frame
    # A row that selects no entry has the slot -1, and goes to a bin that is dropped.
    counts = ragged.total(slots + 1, mass, site.layout.total + 1)[1:]
    counts = counts.reshape(index.layout.total, -1)[index.slots]
    features, parts = extract(grounder, learn, index.frame), {}
    for values, own in groups_of(grounder, learn, index.frame):
        rows, classes = np.nonzero(counts[own] > _NEGLIGIBLE)
        if len(rows):
            parts[values] = Rows(features.take(own[rows]), classes, counts[own[rows], classes])
    return parts
