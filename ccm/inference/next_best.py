"""The end of rung 1: the runners-up to each variable's best value, in order of their loss.

Where every score is on one variable, the first of them that keeps the rules is optimal. A good
classifier's mistakes are its close calls, so that is mostly the very first.
"""

from __future__ import annotations

import math

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.problem import Problem
from ccm.inference.outcome import Outcome

_CHANGES = 8
_TRIES = 16
"""About what one pass through the LP costs."""
_LARGEST_LOSS = 1e6
"""Beyond it, rounding could put two sums in the wrong order."""
_SUBSETS = (np.arange(1, 2**_CHANGES)[:, None] >> np.arange(_CHANGES) & 1).astype(bool)
_MEMBERS = _SUBSETS.T.astype(float)


def try_next_best(problem: Problem, outcome: Outcome) -> None:
    """The problem has no terms but its gains, and no global constraints."""
    domains, unary = problem.domains, problem.unary
    wanted = outcome.is_open & (np.bincount(domains.instance, minlength=problem.instances) > 0)
    instances = wanted.nonzero()[0]
    variables, options, losses = _cheapest_changes(problem, wanted)
    totals = _total_losses(variables, losses)
    choice, is_mended = unary.best_choice.copy(), np.zeros(problem.instances, bool)
    rows = np.arange(len(instances))
    for _ in range(_TRIES):
        subset = totals[rows].argmin(axis=1)
        is_known = totals[rows, subset] < math.inf
        rows, subset = rows[is_known], subset[is_known]
        if not len(rows):
            break
        totals[rows, subset] = math.inf
        row, change = _SUBSETS[subset].nonzero()
        ids = variables[rows[row], change]
        choice[ids] = options[rows[row], change]
        is_allowed = _keeps_the_rules(problem, choice)[instances[rows]]
        is_mended[instances[rows]] = is_allowed
        if not len(rows := rows[~is_allowed]):
            break
        undone = ids[~is_allowed[row]]
        choice[undone] = unary.best_choice[undone]
    objective = ragged.total(domains.instance, unary.at(choice), problem.instances)
    outcome.record("next_best", is_mended, choice, objective, objective)


def _cheapest_changes(problem: Problem, wanted: Array) -> tuple[Array, Array, Array]:
    """For each wanted instance, a row of variables, new options for them, and what those lose."""
    domains, unary = problem.domains, problem.unary
    ids = wanted[domains.instance].nonzero()[0]
    sizes = domains.size[ids]
    variables, options = ids.repeat(sizes), ragged.spans(0, sizes)
    losses = np.minimum(unary.best[variables] - unary.of(ids, domains), _LARGEST_LOSS)
    losses[ragged.starts(sizes) + unary.best_choice[ids]] = _LARGEST_LOSS
    owners = domains.instance[variables]
    counts = np.bincount(owners, minlength=len(wanted))[wanted]
    # Each instance's last place has the largest loss, so a short row may repeat it.
    ranks = np.minimum(np.arange(_CHANGES + 1), counts[:, None] - 1)
    cheapest = np.lexsort((losses, owners))[ragged.starts(counts)[:, None] + ranks]
    return variables[cheapest], options[cheapest], losses[cheapest]


def _total_losses(variables: Array, losses: Array) -> Array:
    """Of each subset of the changes; inf where it changes a variable twice, or may be beaten."""
    totals = losses[:, :_CHANGES] @ _MEMBERS
    changed = variables[:, :_CHANGES]
    is_same = (changed[:, :, None] == changed[:, None, :]).astype(float)
    same_pairs = ((is_same @ _MEMBERS) * _MEMBERS).sum(axis=1)
    is_next = (totals <= losses[:, _CHANGES:]) & (totals < _LARGEST_LOSS)
    return np.where(is_next & (same_pairs == _MEMBERS.sum(axis=0)), totals, math.inf)


def _keeps_the_rules(problem: Problem, choice: Array) -> Array:
    assignment, is_allowed = Assignment(problem.domains, choice), np.ones(problem.instances, bool)
    for block in problem.coupling():
        is_allowed[block.instance[~block.node.values(assignment)]] = False
    return is_allowed
