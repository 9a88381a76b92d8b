"""Marginal probabilities, by the first method that applies to each independent part."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ccm.constraints import Clusters
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate.nodes import Const, Read, Reduce, call
from ccm.ground.problem import Problem
from ccm.inference import pipeline, sampling
from ccm.inference.outcome import Outcome
from ccm.inference.parts.part import Part
from ccm.inference.parts.split import Split
from ccm.inference.sums import Distribution, Expectations, sum_out

_FEW_STATES = 1_000
"""So many are quicker to enumerate than to hand to the decoders."""
_ALWAYS_ENUMERATED = 2**17
_CELLS_TO_ENUMERATE = 100_000_000

Watched = list[tuple[int, Array, Block]]
"""Rows whose values are wanted: the number of their block, their rows there, and as a block."""


def expectations(
    problem: Problem, blocks: Sequence[Block] = (), *, sample: bool = True, seed: int = 0
) -> Expectations:
    """The distribution of each variable, and of the value of each row of these blocks.

    Without `sample`, an instance that no exact method takes has a `log_z` of NaN. Such an
    instance, like an infeasible one, has probabilities of 0.
    """
    problem = _with_cycle_rules(pipeline.narrowed(problem)[0])
    summed = sum_out(problem, blocks)
    if summed.exact.all():
        return summed
    return _Remainder(problem, blocks, summed, seed if sample else None).finish()


def _with_cycle_rules(problem: Problem) -> Problem:
    """`clusters` as rules over a few entries each, which split into parts and can be summed out."""
    for whole in [each for each in problem.global_constraints if isinstance(each, Clusters)]:
        ids, lengths, rest = whole.as_cycles
        kept = [each for each in problem.global_constraints if each is not whole]
        problem = replace(problem, global_constraints=[*kept, rest] if len(rest.ids) else kept)
        if len(lengths):
            false = Reduce("+", call("not", Read(ids, whole.array.dtype)), lengths)
            rule = call("not", call("==", false, Const(1, len(lengths))))
            instance = problem.domains.instance[ids[ragged.starts(lengths)]]
            problem = problem.plus(Block(whole.origin, rule, instance))
    return problem


class _Remainder:
    """The instances that the decoders do not take in whole."""

    def __init__(
        self, problem: Problem, blocks: Sequence[Block], summed: Expectations, seed: int | None
    ) -> None:
        self.problem, self.blocks, self.summed, self.seed = problem, blocks, summed, seed
        self.split = split = Split(problem, ~summed.exact)
        self.exact = np.ones(problem.instances, bool)
        self.found: list[list[Distribution]] = [[] for _ in blocks]
        self.samples: list[sampling.Sample] = []
        self.narrow, self.wide = [], []
        for number, block in enumerate(blocks):
            own = split.wanted[block.instance].nonzero()[0]
            rows, places, copies, is_wide = split.narrow_rows(block.take(own))
            self.narrow.append((own[rows], places, copies))
            self.wide.append((number, own[is_wide], block.take(own[is_wide])))
        self.labels = split.components([block for *_, block in self.wide])
        self.log_z, self.options = self._untied()

    def _untied(self) -> tuple[Array, Array]:
        split, domains = self.split, self.problem.domains
        totals = ragged.reduce(np.logaddexp, split.unary, domains.size, 0)
        options = np.exp(split.unary - np.nan_to_num(totals).repeat(domains.size))
        totals[self.labels >= 0] = 0
        return split.constant + ragged.total(domains.instance, totals, len(self.exact)), options

    def finish(self) -> Expectations:
        split, watched = self.split, defaultdict(list)
        for number, rows, block in self.wide:
            for label, own in split.rows_by_label(block, self.labels):
                watched[label].append((number, rows[own], block.take(own)))
        for label, part in split.parts(self.labels, [block for *_, block in self.wide]):
            if self.log_z[part.instance] > -math.inf:
                log_z, probabilities = self._sum(part, watched[label])
                self.log_z[part.instance] += log_z
                self.options[self._places(part)] = probabilities
        for found, (rows, places, copies) in zip(self.found, self.narrow):
            if copies.size:
                values = copies.node.values(split.reader())
                found.append((rows, values, np.append(self.options, 1.0)[places]))
        return self._merged()

    def _places(self, part: Part) -> Array:
        return self.split.first[part.ids].repeat(part.sizes) + part.options

    def _sum(self, part: Part, watched: Watched) -> tuple[float, Array]:
        alone = self._alone(part) if part.count > _FEW_STATES else None
        if alone and (decoded := self._decode(part, alone, watched)):
            return decoded
        if not alone or part.count <= max(_ALWAYS_ENUMERATED, _CELLS_TO_ENUMERATE // part.cells):
            weighed = ((states, part.objective(states)) for states in part.every_state())
            return self._tally(part, watched, weighed)
        nothing = np.zeros(len(part.unary))
        if self.seed is not None and self._best.bound[part.instance] == -math.inf:
            self.exact[part.instance] = True
            return -math.inf, nothing
        self.exact[part.instance] = False
        if self.seed is None:
            return math.nan, nothing
        best = part.states_of(self._best.choice[part.ids])
        found = sampling.sample(part, alone, best, np.random.default_rng(self.seed))
        self.samples.append(found)
        return found.log_z, self._tally(part, watched, found.batches())[1]

    @cached_property
    def _best(self) -> Outcome:
        return pipeline.solve(self.problem)

    def _alone(self, part: Part) -> Problem:
        """The problem in which nothing scores or binds the other variables."""
        split, domains = self.split, self.problem.domains
        own = ragged.spans(split.first[part.ids], domains.size[part.ids])
        values = np.zeros(len(split.unary))
        values[own] = -math.inf
        values[self._places(part)] = part.unary
        counts = np.zeros(len(domains), np.intp)
        counts[part.ids] = domains.size[part.ids]
        unary = replace(self.problem.unary, values=values, counts=counts, first=split.first)
        return replace(
            self.problem,
            materialised=part.sources,
            lazy=[],
            global_constraints=[
                each.constraint.only(self.problem.mask(part.instance)) for each in part.outlines
            ],
            folded=(unary, [block for block in part.sources if not block.is_hard]),
        )

    def _decode(self, part: Part, alone: Problem, watched: Watched) -> tuple[float, Array] | None:
        """A decoder may fit the part alone, where none fits all of its instance."""
        domains = self.problem.domains
        summed = sum_out(alone, [block for *_, block in watched])
        if not summed.exact[part.instance]:
            return None
        for (number, rows, _), (inner, *rest) in zip(watched, summed.of_blocks):
            self.found[number].append((rows[inner], rest[0], rest[1]))
        others = domains.size[(domains.instance == part.instance) & (alone.unary.counts == 0)]
        log_z = summed.log_z[part.instance] - np.log(others).sum()
        return log_z, summed.options[self._places(part)]

    def _tally(
        self, part: Part, watched: Watched, batches: Iterable[tuple[Array, Array]]
    ) -> tuple[float, Array]:
        """Sums over states, each with the logarithm of its weight."""
        local = [part.local(block) for *_, block in watched]
        seen: list[list[tuple[float, Distribution]]] = [[] for _ in watched]
        masses, top = np.zeros(len(part.unary)), -math.inf
        for states, logs in batches:
            if logs.max() == -math.inf:
                continue
            old, top = top, max(top, logs.max())
            weights, places = np.exp(logs - top), (part.first + states).ravel()
            masses *= math.exp(old - top)
            masses += ragged.total(places, weights.repeat(len(part.ids)), len(masses))
            for block, batch in zip(local, seen):
                values = part.tile(block, len(states)).node.values(part.reader(states))
                rows = np.tile(np.arange(block.size), len(states))
                batch.append((top, _collected(rows, values, weights.repeat(block.size))))
        if top == -math.inf:
            return top, masses
        total = masses[: part.sizes[0]].sum()
        for (number, own, _), batch in zip(watched, seen):
            scaled = [(own[r], v, p * math.exp(then - top) / total) for then, (r, v, p) in batch]
            self.found[number].append(_collected(*map(np.concatenate, zip(*scaled))))
        return top + math.log(total), masses / total

    def _merged(self) -> Expectations:
        summed, domains = self.summed, self.problem.domains
        is_found = self.split.wanted & np.isfinite(self.log_z)
        options = np.where(is_found[domains.instance].repeat(domains.size), self.options, 0.0)
        is_summed = (summed.exact[domains.instance] | domains.is_outside).repeat(domains.size)
        distributions = []
        for block, earlier, found in zip(self.blocks, summed.of_blocks, self.found):
            pieces = [_only(earlier, summed.exact[block.instance])]
            pieces += [_only(each, is_found[block.instance]) for each in found]
            rows, values, probabilities = map(np.concatenate, zip(*pieces))
            distributions.append((rows, values, probabilities))
        return Expectations(
            np.where(summed.exact, summed.log_z, self.log_z),
            self.exact | (self.log_z == -math.inf),
            np.where(is_summed, summed.options, options),
            distributions,
            [each for each in self.samples if is_found[each.part.instance]],
        )


def _collected(rows: Array, values: Array, weights: Array) -> Distribution:
    firsts, groups = ragged.group(rows, values)
    return rows[firsts], values[firsts], ragged.total(groups, weights, len(firsts))


def _only(distribution: Distribution, is_wanted: Array) -> Distribution:
    rows, values, probabilities = distribution
    kept = is_wanted[rows]
    return rows[kept], values[kept], probabilities[kept]
