"""Variations on a ground problem that training and evaluation need."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.blocks import Block, Origin, Table
from ccm.ground.evaluate.nodes import Const, Node, Read, call
from ccm.ground.evaluate.scopes import scope
from ccm.ground.problem import Problem


def with_blocks(problem: Problem, blocks: Iterable[Block]) -> Problem:
    """The problem with more blocks. Unlike `plus`, it always folds the unary scores afresh."""
    return replace(
        problem, materialised=[*problem.materialised, *blocks], folded=None, covered=None
    )


def with_rules(problem: Problem, other: Problem) -> Problem:
    """The problem with the rules and terms of another over the same variables."""
    return replace(
        with_blocks(problem, other.materialised),
        lazy=[*problem.lazy, *other.lazy],
        ranked=[*problem.ranked, *other.ranked],
        global_constraints=[*problem.global_constraints, *other.global_constraints],
    )


def unconstrained(problem: Problem) -> Problem:
    """The problem without its constraints, hard or soft."""
    materialised = [block for block in problem.materialised if block.origin.kind != "constraint"]
    return replace(
        problem, materialised=materialised, lazy=[], global_constraints=[], ranked=(), folded=None
    )


def without(problem: Problem, title: str) -> Problem:
    """The problem without the constraint of this name or place."""

    def stays(origin: Origin) -> bool:
        return origin.kind != "constraint" or origin.title != title

    return replace(
        problem.changed(lambda block: block if stays(block.origin) else None),
        global_constraints=[each for each in problem.global_constraints if stays(each.origin)],
        ranked=[each for each in problem.ranked if stays(each.rule.origin)],
    )


def soft_rules(problem: Problem) -> Iterator[Block]:
    """The blocks of the soft constraints."""
    if any(rule.is_soft for rule in problem.program.constraints):
        yield from (block for block in problem.blocks() if block.is_soft_rule)


def fixing(problem: Problem, choice: Array, wanted: Array) -> Iterator[Block]:
    """Rules that hold the variables in a mask to their options in `choice`."""
    for name, ids, agrees in _agreements(problem, choice, wanted):
        yield Block(Origin("given", name, None), agrees, problem.domains.instance[ids])


def differing(
    problem: Problem, choice: Array, wanted: Array, reward: float = 1.0
) -> Iterator[Block]:
    """Terms that add `reward` for each variable in a mask that leaves its option in `choice`."""
    domains = problem.domains
    for name, ids, agrees in _agreements(problem, choice, wanted):
        sizes = domains.size[ids]
        table = Table(np.full(sizes.sum(), reward), ragged.starts(sizes))
        table.entries[table.offset + choice[ids]] = 0
        origin, differs = Origin("score", name, None), call("not", agrees)
        yield Block(origin, differs, domains.instance[ids], np.array(reward), table=table)


def _agreements(
    problem: Problem, choice: Array, wanted: Array
) -> Iterator[tuple[str, Array, Node]]:
    domains = problem.domains
    for variable, array in problem.variables.items():
        if len(ids := array.ids[wanted[array.ids]]):
            values = domains.pool.members[domains.first[ids] + choice[ids]].astype(array.dtype)
            yield variable.name, ids, call("same", Read(ids, array.dtype), Const(values, len(ids)))


def reads_only(node: Node, wanted: Array) -> Array:
    """For each row, whether all the variables that it reads are in a mask."""
    result = np.ones(node.size, bool)
    if not wanted.all():
        rows, ids = scope(node)
        result[rows[~wanted[ids]]] = False
    return result
