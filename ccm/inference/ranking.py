"""The k best assignments of each instance, best first.

The core's decoders list them where they can. Any other instance is cut into regions, each with a
known best assignment, whose second best a solver finds.
"""

from __future__ import annotations

import heapq
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ccm.core.graphs import FactorGraphs
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.nodes import Const, Read, Reduce, call, merge
from ccm.ground.problem import Problem
from ccm.inference import pipeline
from ccm.inference.outcome import Outcome

_MOST_CELLS = 20_000_000
_FIXED, _EXCLUDED = Origin("given", None, None), Origin("cut", None, None)


@dataclass(eq=False)
class _Ranking:
    """One instance's answers, as options for `ids`, with their objectives and ranks' bounds."""

    ids: Array
    answers: list[tuple[Array | None, float, float]] = field(default_factory=list)
    is_done: bool = False


def best_k(
    problem: Problem, k: int, solver: str = "auto", seconds: float = math.inf
) -> list[Outcome]:
    """An outcome for each rank, up to k. `seconds` is for each instance.

    A rank is `optimal` where no later assignment is better, `infeasible` where the instance has
    no more assignments, and `unknown` where the search stopped short.
    """
    deadline, domains = time.monotonic() + seconds * problem.instances, problem.domains
    problem, is_proved = pipeline.narrowed(problem, solver, seconds / 2)
    ids = (~domains.is_outside).nonzero()[0]
    ends = np.bincount(domains.instance[ids], minlength=problem.instances).cumsum()
    ordered = ids[domains.instance[ids].argsort(kind="stable")]
    rankings = [_Ranking(own) for own in np.split(ordered, ends[:-1])]
    if solver == "auto" and not problem.lazy and domains.size.sum(dtype=float) <= _MOST_CELLS:
        _list(problem, rankings, k, seconds, deadline)
    if _unfinished(rankings).any():
        _Partition(problem, rankings, solver, deadline).run(k)
    outcomes = _outcomes(problem, rankings)
    for outcome in outcomes:
        outcome.bound[~is_proved] = math.inf
    return outcomes


def _list(
    problem: Problem, rankings: list[_Ranking], k: int, seconds: float, deadline: float
) -> None:
    """Finish the rankings that a decoder can list."""
    graphs, domains = FactorGraphs(problem), problem.domains
    chunk = graphs.chunk()
    for instance in graphs.is_whole.nonzero()[0].tolist():
        left = min(seconds, deadline - time.monotonic())
        if left > 0 and (found := chunk.best_k(instance, min(k, 2**62), left)):
            is_own = ~domains.is_outside[domains.instance == instance]
            objectives = found[1].tolist()
            chosen = found[0].reshape(len(objectives), len(is_own))[:, is_own]
            rankings[instance].answers = list(zip(chosen, objectives, objectives))
            rankings[instance].is_done = True


def _unfinished(rankings: Sequence[_Ranking]) -> Array:
    return np.array([not ranking.is_done for ranking in rankings])


@dataclass(frozen=True, eq=False)
class _Region:
    """The assignments in which each `(place, option, is_taken)` holds, less the one that is
    `known`. Places count within the instance.
    """

    tests: tuple[tuple[int, int, bool], ...] = ()
    known: Array | None = None

    def halves(self, found: Array) -> list[_Region]:
        """What is left when `found` is taken out."""
        if self.known is None:
            return [_Region(self.tests, found)]
        place = int((found != self.known).argmax())
        return [
            _Region((*self.tests, (place, int(found[place]), is_taken)), known)
            for is_taken, known in ((True, found), (False, self.known))
        ]


class _Partition:
    """Lawler's method with two regions for each answer. All instances take each step together."""

    def __init__(
        self, problem: Problem, rankings: list[_Ranking], solver: str, deadline: float
    ) -> None:
        self.problem, self.rankings, self.solver, self.deadline = (
            problem, rankings, solver, deadline,
        )  # fmt: skip
        self.heaps: list[list[tuple[float, int, float, _Region, Array]]] = [[] for _ in rankings]
        self.unexplored = np.full(len(rankings), -math.inf)
        """The bound of the regions in which nothing was found."""
        self.clock = itertools.count()

    def run(self, k: int) -> None:
        pending = {int(number): [_Region()] for number in _unfinished(self.rankings).nonzero()[0]}
        while pending:
            for side in (0, 1):
                if regions := {n: each[side] for n, each in pending.items() if side < len(each)}:
                    self._explore(regions)
            pending = {n: halves for n in pending if (halves := self._take_next(n, k))}

    def _take_next(self, number: int, k: int) -> list[_Region]:
        heap, answers = self.heaps[number], self.rankings[number].answers
        bound = max([self.unexplored[number], *(entry[2] for entry in heap)])
        if not heap:
            if bound > -math.inf:
                answers.append((None, -math.inf, bound))
            return []
        loss, _, _, region, found = heapq.heappop(heap)
        answers.append((found, -loss, bound))
        return region.halves(found) if len(answers) < k and len(found) else []

    def _explore(self, regions: dict[int, _Region]) -> None:
        problem = self.problem.only(self.problem.mask(*regions))
        blocks = [*self._tests(regions), *self._exclusions(regions)]
        problem = replace(
            problem, materialised=[*problem.materialised, *blocks], folded=None, covered=None
        )
        seconds = max(self.deadline - time.monotonic(), 0) / len(regions)
        outcome = Outcome(problem)
        outcome.record("", ~problem.mask(*regions), None, -math.inf, -math.inf)
        pipeline.solve(problem, self.solver, seconds, outcome)
        for number, region in regions.items():
            objective, bound = outcome.objective[number], outcome.bound[number]
            if objective == -math.inf:
                self.unexplored[number] = max(self.unexplored[number], bound)
            else:
                found = outcome.choice[self.rankings[number].ids]
                entry = -objective, next(self.clock), bound, region, found
                heapq.heappush(self.heaps[number], entry)

    def _matches(self, ids: Array, options: Array) -> Iterator[tuple[Array, Block]]:
        """Whether each variable takes its option: for each dtype, the places and a block."""
        domains = self.problem.domains
        values = domains.pool.members[domains.first[ids] + options]
        for array in self.problem.variables.values():
            own = ((ids >= array.first) & (ids < array.first + len(array.ids))).nonzero()[0]
            if len(own):
                constant = Const(values[own].astype(array.dtype), len(own))
                node = call("same", Read(ids[own], array.dtype), constant)
                yield own, Block(_FIXED, node, domains.instance[ids[own]])

    def _tests(self, regions: dict[int, _Region]) -> Iterator[Block]:
        tests = [
            (self.rankings[number].ids[place], option, is_taken)
            for number, region in regions.items()
            for place, option, is_taken in region.tests
        ]
        ids, options, is_taken = np.array(tests, np.intp).reshape(-1, 3).T
        for own, block in self._matches(ids, options):
            taken, refused = block.where(is_taken[own] == 1), block.where(is_taken[own] == 0)
            refused = replace(refused, node=call("not", refused.node))
            yield from (each for each in (taken, refused) if each.size)

    def _exclusions(self, regions: dict[int, _Region]) -> Iterator[Block]:
        known = {n: region.known for n, region in regions.items() if region.known is not None}
        if known:
            ids = [self.rankings[number].ids for number in known]
            places, blocks = zip(
                *self._matches(np.concatenate(ids), np.concatenate(list(known.values())))
            )
            same = merge([block.node for block in blocks], places, self.problem.domains.symbols)
            node = Reduce("or", call("not", same), np.array(list(map(len, ids))))
            yield Block(_EXCLUDED, node, np.array(list(known)))


def _outcomes(problem: Problem, rankings: Sequence[_Ranking]) -> list[Outcome]:
    ranks = max(len(each.answers) for each in rankings)
    choices = np.zeros((ranks, len(problem.domains)), np.intp)
    objectives, bounds = np.full((2, ranks, problem.instances), -math.inf)
    for number, ranking in enumerate(rankings):
        # An inexact solver may find answers out of order; the bounds belong to the ranks.
        answers = sorted(ranking.answers, key=lambda answer: -answer[1])
        bounds[: len(answers), number] = sorted((answer[2] for answer in answers), reverse=True)
        for rank, (options, objective, _) in enumerate(answers):
            if options is not None:
                choices[rank, ranking.ids], objectives[rank, number] = options, objective
    outcomes = [Outcome(problem) for _ in range(ranks)]
    for outcome, choice, objective, bound in zip(outcomes, choices, objectives, bounds):
        outcome.record("ranking", outcome.is_open, choice, objective, bound)
    return outcomes
