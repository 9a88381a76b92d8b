"""The thresholds of the route past the core. The core's own are in `core/base/costs.hpp`.

Most count work rather than time, so that an instance takes the same route on every run.
"""

from __future__ import annotations

import numpy as np

from ccm.data.ragged import Array
from ccm.ground.problem import Problem

LAZY_ROUNDS = 5
"""Rounds in which the LP takes in only violated rows. Then it takes all sparse rules whole."""
ROWS_FOR_A_VARIABLE = 15
"""A rule with at most so many is sparse."""
SOFT_ROWS_AT_ONCE = 2_000
"""The LP starts with each soft rule that has at most so many rows in an instance."""
ROWS_AT_ONCE = 5_000
"""Likewise an integer program, for which each round of rows starts from scratch."""
MOST_ROWS_AT_ONCE = 80_000
"""What that grows to, if the rounds go on."""
LP_NODES = 16
"""Of branch and bound on the warm LP, before the integer solvers take over."""
MANY_OPTIONS = 20_000
"""An instance with more counts as large."""
FIRST_CPSAT_TURN = 2.0
"""In its deterministic seconds."""
FIRST_HIGHS_TURN = 200
"""In nodes."""
GROWTH = 4
"""Of the solvers' turns, and of `ROWS_AT_ONCE` from round to round."""
TERMS_FOR_HIGHS = 500_000
"""HiGHS goes first on a program this large, where the quicker simplex method counts most."""
SECONDS_TO_LOAD_CPSAT = 0.5
"""With less time than this, CP-SAT takes part only if it has been loaded already."""

SHARE_FOR_PROOFS = 0.6
"""Of a time limit. Local search has the rest, and absorbs what a solver overruns."""
SHARE_THAT_IS_ALL = 0.9
"""What is left of a time limit after this is not worth another stage."""
SEARCH_AFTER_THE_LP = 0.25
"""The work of local search from the LP's rounding, in about what the LP itself costs."""
SEARCH_BY_NAME = 2.0
"""Likewise, the most that `hill_climb` and `gibbs` do."""
SHARE_THAT_SETS_APART = 0.1
"""An instance on which the core has spent more of its time limit goes on in a chunk of its own."""
SECONDS_FOR_A_COMPANION = 0.01
"""What each further instance adds to the time limit of a stage that they share."""

CELLS_IN_A_CHUNK = 1_500_000
"""The array evaluator grounds instances together up to this size."""
CELLS_FOR_A_SEARCH = 40_000
"""What an instance that needs a solver counts as. It keeps chunks short, so results keep coming."""
CHEAP_INSTANCES = 64
"""The core reads so many ahead for each thread, where more would only crowd the caches."""
SECONDS_FOR_PROCESSES = 0.5
"""With `jobs`, threads give way to processes once the array path has taken this long, about what
starting them costs, and most of the time. It changes no objective.
"""


def seconds_together(seconds: float, instances: int) -> float:
    """The time limit of a stage that takes so many instances at once, from that of each."""
    return seconds + (instances - 1) * min(seconds, SECONDS_FOR_A_COMPANION)


def lp_nodes(columns: int) -> int:
    """A wide program gets more, since its MIP root is far dearer."""
    return LP_NODES * min(1 + columns // 400, 12)


def large_and_sparse(problem: Problem) -> Array:
    """A mask of the instances that go from a fractional LP straight to one whole integer program,
    since each further round or node would cost about as much.
    """
    domains, instances = problem.domains, problem.instances
    is_large = np.bincount(domains.instance, domains.size, instances) > MANY_OPTIONS
    if not is_large.any() or problem.global_constraints or problem.lazy:
        return np.zeros(instances, bool)
    blocks = problem.materialised_coupling()
    rows = sum(np.bincount(block.instance, minlength=instances) for block in blocks)
    return is_large & (rows <= MOST_ROWS_AT_ONCE)


def suits_the_core(problem: Problem) -> bool:
    """It lists every option, where the LP gives a number that no score reads one column."""
    most = 20_000 + 256 * len(problem.domains) + 4 * len(problem.unary.values)
    return problem.domains.size.sum(dtype=float) <= min(most, problem.domains.limits.max_cells)


def suits_the_decoders(problem: Problem) -> bool:
    """Under far more groundings than options, the LP's lazy rows do better."""
    options = problem.domains.size.sum(dtype=float)
    groundings = sum(block.size for block in problem.materialised_coupling())
    is_dense = groundings > 100_000 * problem.instances + 20 * options
    return suits_the_core(problem) and not is_dense
