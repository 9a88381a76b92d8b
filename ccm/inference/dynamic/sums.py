"""Exact marginals by elimination."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.problem import Problem
from ccm.inference.dynamic import kernels
from ccm.inference.dynamic.factors import Factors, node_factors
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import ANY_EFFORT, make_plan

Distribution = tuple[Array, Array, Array]
"""Rows of a block, values of its node, and their probabilities."""


@dataclass(frozen=True, eq=False)
class Expectations:
    """Under the distribution in which an allowed assignment weighs exp(objective).

    `log_z` and `exact` are for each instance; a `log_z` of -inf means that nothing is allowed.
    `options` has a probability for each option of each variable, one variable after another.
    """

    log_z: Array
    exact: Array
    options: Array
    of_blocks: list[Distribution]


def sum_out(problem: Problem, blocks: Sequence[Block] = ()) -> Expectations:
    """Only the `exact` instances have probabilities: those that elimination takes in whole."""
    domains, graph = problem.domains, FactorGraph(problem)
    graph.unroll_counters()
    wanted = graph.is_whole.copy()
    pieces = [_values(block, problem) for block in blocks]
    for block, factors in zip(blocks, pieces):
        covered = np.concatenate([np.empty(0, np.intp), *(each.rows for each in factors)])
        wanted[np.delete(block.instance, covered)] = False
    everyone = np.arange(len(domains))
    watched = [Factors(everyone[:, None], everyone, np.empty(0), everyone)]
    watched += [each for factors in pieces for each in factors]
    probes = [Factors(each.scope, each.offset, np.empty(0), each.rows) for each in watched]
    plan = make_plan(graph, wanted, ANY_EFFORT, probes)
    cells = [each.cells(domains.size) for each in watched]
    flat = np.concatenate(cells)
    belief_offset = np.full(len(plan.offset), -1)
    belief_offset[: len(flat)] = ragged.starts(flat)
    scratch = plan.offset[plan.first_message :]
    belief_offset[plan.first_message :] = (
        flat.sum() + scratch - scratch.min(initial=len(plan.memory))
    )
    beliefs = np.zeros(flat.sum() + len(plan.memory) - scratch.min(initial=len(plan.memory)))
    log_z = np.zeros(problem.instances)
    kernels.marginalise.sized(3 * plan.work)(plan, belief_offset, beliefs, log_z)
    beliefs[ragged.starts(flat)[flat == 1]] = 1.0
    log_z = np.where(plan.is_narrow, log_z + graph.constant, math.nan)
    options, *rest = np.split(beliefs[: flat.sum()], np.cumsum([each.sum() for each in cells])[:-1])
    found = iter(zip(cells[1:], rest))
    distributions = [
        _distribution([(each, *next(found)) for each in factors]) for factors in pieces
    ]
    return Expectations(log_z, plan.is_narrow, options, distributions)


def _values(block: Block, problem: Problem) -> list[Factors]:
    if "values" not in block.memo:
        block.memo["values"] = list(node_factors(block.node, problem.domains))
    return block.memo["values"]


def _distribution(pieces: list[tuple[Factors, Array, Array]]) -> Distribution:
    parts = [
        (factors.rows.repeat(cells), factors.tables[ragged.spans(factors.offset, cells)], beliefs)
        for factors, cells, beliefs in pieces
    ]
    if len(parts) == 1:
        return parts[0]
    rows, values, probabilities = zip(
        (np.empty(0, np.intp), np.empty(0, bool), np.empty(0)), *parts
    )
    return np.concatenate(rows), np.concatenate(values), np.concatenate(probabilities)
