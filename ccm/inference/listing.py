"""Many assignments of a narrow factor graph: the best ones in order, or random ones.

After elimination, the messages tell exactly what any prefix can still reach. So each next best
assignment follows an earlier one up to some position, takes a worse option there, and takes the
best options from then on.
"""

from __future__ import annotations

import math

import numpy as np

from ccm.data.ragged import Array
from ccm.inference.dynamic import kernels
from ccm.inference.dynamic.graph import FactorGraph
from ccm.inference.dynamic.plan import Plan


def best_assignments(graph: FactorGraph, plan: Plan, count: int) -> tuple[Array, Array]:
    """So many choices, and each one's value in each narrow instance: -inf past the last."""
    choices = np.zeros((count, len(plan.size)), np.intp)
    values = np.full((count, len(plan.is_narrow)), -math.inf)
    steps = plan.work + 4 * count * plan.size[plan.order].sum()
    kernels.list_best.sized(steps)(plan, plan.size.max(), choices, values)
    return choices[:, : len(graph.problem.domains)], values + graph.constant


def random_assignments(
    plan: Plan, instance: int, count: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Independent draws for a narrow, feasible instance, and the log-probability of each."""
    first, last = plan.ends[instance], plan.ends[instance + 1]
    choices, logs = np.zeros((count, len(plan.size)), np.intp), np.zeros(count)
    steps = plan.work + 4 * count * plan.size[plan.order].sum()
    kernels.sample.sized(steps)(
        plan, plan.size.max(), first, last, random.random((count, last - first)), choices, logs
    )
    return choices, logs
