"""Allowed answers with no proof: from a hint, and from the core's local search."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ccm import clock
from ccm.core import graphs
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.nodes import Const, Read, Reduce, call
from ccm.ground.problem import Problem
from ccm.inference.evaluation import RelaxedEvaluation
from ccm.inference.outcome import Outcome

_MOST_ATTEMPTS = 30


def offer(method: str, problem: Problem, outcome: Outcome, choice: Array) -> None:
    """Record the choice where it is allowed and better. -1 stands for the best option."""
    choice = np.where(choice < 0, problem.unary.best_choice, choice)
    objective = RelaxedEvaluation(problem, choice).objective
    outcome.record(method, outcome.is_open & (objective > outcome.objective), choice, objective)


def search(
    method: str,
    problem: Problem,
    outcome: Outcome,
    seconds: float,
    effort: graphs.Effort,
    start: Array | None = None,
) -> None:
    """Local search in each open instance, from `start` or else from the best answer so far.

    The core's graph may lack some rules. Where an answer breaks one, it gains what excludes that
    answer, and the search goes on from there.
    """
    wanted, domains = outcome.is_open, problem.domains
    if not wanted.any() or seconds <= 0:
        return
    domains.limits.require("max_cells", domains.size.sum(dtype=float), "the number of values")
    deadline = clock.after(seconds * wanted.sum())
    problem = problem.only(wanted)
    searched, start = replace(problem, lazy=[]), outcome.start if start is None else start
    for _ in range(_MOST_ATTEMPTS):
        if not wanted.any() or not (seconds := clock.left(deadline) / wanted.sum()):
            return
        whole = graphs.FactorGraphs(searched)
        is_whole = whole.is_whole & (not problem.lazy)
        share = 1.0 if is_whole[wanted].all() else 0.25
        found = graphs.search(
            whole.chunk(), wanted, share * seconds, effort, start, outcome.bound, outcome.options
        )
        if is_whole[wanted].all():
            outcome.record(method, wanted, found.choice, found.objective, found.bound)
            return
        evaluation = RelaxedEvaluation(problem, found.choice, wants_rows=True)
        outcome.record(method, wanted, found.choice, evaluation.objective)
        wanted = wanted & (found.objective > -math.inf) & (evaluation.objective == -math.inf)
        first_lazy = sum(1 for _ in problem.materialised_coupling())
        missing = [
            block if number >= first_lazy else _nogoods(block, problem, found.choice)
            for number, _, block in evaluation.violated
            if block.is_hard
        ]
        searched, start = searched.plus(*missing), found.choice


def _nogoods(block: Block, problem: Problem, choice: Array) -> Block:
    """For each row, that some variable which it reads leaves its option in the choice."""
    rows, ids = scopes.scope(block.node)
    ids, domains = ids[rows.argsort(kind="stable")], problem.domains
    values = Const(domains.pool.members[domains.first[ids] + choice[ids]], len(ids))
    leaves = call("not", call("same", Read(ids, np.dtype(np.int64)), values))
    counts = ragged.total(rows, np.ones(len(rows)), block.size).astype(np.intp)
    return Block(block.origin, Reduce("or", leaves, counts), block.instance)
