"""Exact marginals from the core's decoders."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccm.core.graphs import FactorGraphs
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.factors import Factors, node_factors
from ccm.ground.problem import Problem
from ccm.inference.sampling import Sample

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
    samples: Sequence[Sample] = ()
    """Of the parts that are not exact."""


def sum_out(
    problem: Problem, blocks: Sequence[Block] = (), most_work: float = math.inf
) -> Expectations:
    """Only the `exact` instances have probabilities: those that the decoders take in whole.

    `most_work` is for each instance, in the core's estimated nanoseconds.
    """
    domains, graphs = problem.domains, FactorGraphs(problem)
    wanted = graphs.is_whole.copy()
    pieces = [_values(block, problem) for block in blocks]
    for block, factors in zip(blocks, pieces):
        covered = np.concatenate([np.empty(0, np.intp), *(each.rows for each in factors)])
        wanted[np.delete(block.instance, covered)] = False
    scopes = [each.scope for factors in pieces for each in factors]
    log_z, options, joints = graphs.chunk().marginals(wanted.nonzero()[0], scopes, most_work)
    is_found, joint = np.isfinite(log_z), iter(joints)
    options *= is_found[domains.instance].repeat(domains.size)
    options[ragged.starts(domains.size)[domains.is_outside]] = 1.0
    distributions = [
        _distribution(
            [_rows(each, next(joint), is_found[block.instance], domains.size) for each in factors]
        )
        for block, factors in zip(blocks, pieces)
    ]
    return Expectations(log_z, ~np.isnan(log_z), options, distributions)


def _rows(factors: Factors, joint: Array, is_found: Array, sizes: Array) -> Distribution:
    """A row, a value and a probability for each cell of each factor."""
    cells = factors.cells(sizes)
    rows = factors.rows.repeat(cells)
    return rows, factors.tables[ragged.spans(factors.offset, cells)], joint * is_found[rows]


def _values(block: Block, problem: Problem) -> list[Factors]:
    if "values" not in block.memo:
        block.memo["values"] = list(node_factors(block.node, problem.domains))
    return block.memo["values"]


def _distribution(parts: list[Distribution]) -> Distribution:
    if len(parts) == 1:
        return parts[0]
    rows, values, probabilities = zip(
        (np.empty(0, np.intp), np.empty(0, bool), np.empty(0)), *parts
    )
    return np.concatenate(rows), np.concatenate(values), np.concatenate(probabilities)
