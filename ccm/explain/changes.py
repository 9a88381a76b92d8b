"""Where an answer leaves the local choices, and what stands in the way of going back."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from ccm.data.ragged import Array
from ccm.explain.case import Case
from ccm.explain.findings import Change, GroundRule
from ccm.explain.requirements import globals_and_entries
from ccm.ground.blocks import Block
from ccm.ground.evaluate import scopes
from ccm.ground.evaluate.domains import Assignment


def local_choice(case: Case, choice: Array) -> Array:
    """Each variable's best option under its own scores. A tie goes to the answer's."""
    unary = case.local[0]
    return np.where(unary.best > unary.at(choice), unary.best_choice, choice)


def find_changes(case: Case, choice: Array) -> list[Change]:
    """The decisions that differ from their local choices, each with its obstacles."""
    unary, local = case.local[0], local_choice(case, choice)
    lost = unary.best - unary.at(choice)
    obstacles = _obstacles(case, choice, local)
    return [
        Change(
            *case.locate(variable),
            local=case.value(variable, local[variable]),
            final=case.value(variable, choice[variable]),
            cost=float(lost[variable]),
            rules=sorted(obstacles[variable], key=lambda rule: rule.cost is not None),
            worded=case.worded(variable, choice[variable], local[variable]),
        )
        for variable in _rows(local != choice)
    ]


def find_penalties(case: Case, choice: Array) -> list[GroundRule]:
    """The groundings of soft rules that the answer breaks."""
    assignment, paid = Assignment(case.problem.domains, choice), []
    for block in case.problem.blocks():
        if block.is_soft_rule:
            values = block.node.values(assignment)
            is_broken, costs = block.violated(values), -block.weighted(values) + 0.0
            paid += [case.describe(block, row, float(costs[row])) for row in _rows(is_broken)]
    return paid


def find_broken(case: Case, choice: Array) -> list[GroundRule]:
    """Likewise of rules with a priority and of relaxed ones, the highest priority first."""
    assignment = Assignment(case.problem.domains, choice)
    rules = (each.rule for each in sorted(case.problem.ranked, key=lambda each: -each.priority))
    return [case.describe(b, row) for b in rules for row in _rows(~b.node.values(assignment))]


def _obstacles(case: Case, choice: Array, local: Array) -> dict[int, list[GroundRule]]:
    """For each changed variable, the rules that break or cost more if it alone changes back."""
    problem, is_changed = case.problem, local != choice
    found: dict[int, list[GroundRule]] = defaultdict(list)
    if not is_changed.any():
        return found
    answer = Assignment(problem.domains, choice)

    def reverted(variable: int) -> Assignment:
        other = choice.copy()
        other[variable] = local[variable]
        return Assignment(problem.domains, other)

    rules = (block for block in problem.blocks() if block.is_hard or block.is_soft_rule)
    for block in chain(rules, case.local[1]):
        for variable, part in _parts_reading(block, is_changed):
            found[variable] += _objections(case, part, answer, reverted(variable))
    for ranked in problem.ranked:
        for variable, part in _parts_reading(ranked.cost, is_changed):
            objections = _objections(case, part, answer, reverted(variable))
            found[variable] += [replace(rule, cost=None) for rule in objections]
    for requirements in globals_and_entries(case):
        for variable in _rows(is_changed):
            rows = requirements.broken(reverted(variable))
            found[variable] += [requirements.describe(case, row) for row in rows]
    return found


def _parts_reading(block: Block, wanted: Array) -> Iterator[tuple[int, Block]]:
    """Each wanted variable that the block reads, with the rows that do."""
    rows, ids = scopes.scope(block.node)
    pairs = np.unique((ids * block.size + rows)[wanted[ids]])
    ids, rows = np.divmod(pairs, max(block.size, 1))
    variables, starts = np.unique(ids, return_index=True)
    for variable, own in zip(variables.tolist(), np.split(rows, starts[1:])):
        yield variable, block.take(own)


def _objections(
    case: Case, block: Block, answer: Assignment, other: Assignment
) -> list[GroundRule]:
    if block.is_hard:
        return [case.describe(block, row) for row in _rows(~block.node.values(other))]
    losses = block.contributions(answer) - block.contributions(other)
    if block.origin.kind == "score":
        # An entry of -inf is named as an entry, not as a row of the score.
        losses[losses == math.inf] = 0
    return [
        case.describe(block, row, None if losses[row] == math.inf else float(losses[row]))
        for row in _rows(losses > 0)
    ]


def _rows(mask: Array) -> list[int]:
    return np.flatnonzero(mask).tolist()
