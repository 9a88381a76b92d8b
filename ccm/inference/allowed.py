"""For each entry, the values that some allowed answer takes.

Where every allowed answer weighs the same, those are the values with a marginal above 0. So one
pass of the core mostly settles it. Otherwise each solve looks for the answer with the most values
that no earlier one had, until it proves that there is none.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import accumulate, compress
from typing import Any

import numpy as np

from ccm.data.containers import opened
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import SolverError
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import batch, solving, variants
from ccm.inference.entries import Entries, entries_of
from ccm.inference.request import Request
from ccm.language.check import operators
from ccm.language.check.program import Call, Clause, Constraint, Expr, Literal, Loop, Program
from ccm.language.check.types import BOOL, REAL

_NOISE = 1e-9
"""A marginal above this is no rounding error."""
_BITS_TO_COUNT = 40
"""Counting the answers can be far harder than finding some, so it is for so few assignments."""
_ENTRIES_TO_COUNT = 64
"""And for so few entries, if one has more values than that, each of which would take a solve."""
_REWARD = 2.0
"""A table of zeros and ones would draw the warning about probabilities."""


def allowed(context: Context, data: Instance, given: Values | None) -> dict[str, Any]:
    data = variants.with_sets(context, data, given, is_whole=False)
    [instance] = batch.prepare(context, [data], None)
    kept = frozenset(_forbidding_tables(context.program, instance))
    plain = variants.variant(context, ("allowed", kept), partial(_forbidding, kept))
    arrays, instance = entries_of(plain, instance)
    cells = sum(each.size * each.width for each in arrays)
    context.program.limits.require("max_cells", cells, "the table of allowed values")
    is_seen, is_settled = _by_counting(plain, instance, given, arrays, cells)
    if not is_settled:
        rewarded = variants.variant(plain, "rewarded", variants.with_rewards)
        _by_solving(rewarded, instance, given, arrays, is_seen)
    found, flags = {}, iter(is_seen.tolist())
    for each in arrays:
        # `compress` stops at the end of the members, so each takes its own share of the flags.
        rows = [list(compress(each.members, flags)) for _ in range(each.size)]
        found[each.name] = each.nested(rows)
    return found


def _forbidding_tables(program: Program, instance: Instance) -> Iterator[str]:
    for score in program.scores:
        table, default = instance.get(score.name), score.default
        if (default and variants.may_be_infinite(default)) or _may_forbid(table):
            yield score.name
    yield from (meso.name for meso in program.mesos if instance.get(meso.name) is not None)


def _may_forbid(table: Any) -> bool:
    """False only if it plainly holds no -inf."""
    if table is None or isinstance(table, float | int):
        return table == -math.inf
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return bool(np.isneginf(table).any())
    if isinstance(table, list | Mapping):
        return any(map(_may_forbid, table if isinstance(table, list) else table.values()))
    return (inner := opened(table)) is table or _may_forbid(inner)


def _forbidding(kept: frozenset[str], program: Program) -> Program:
    """With the same allowed answers, which all have the objective 0."""
    rules = variants.without_objective(program, kept)
    terms = [_is_allowed(each, program) for each in program.terms if variants.may_be_infinite(each)]
    return replace(rules, constraints=(*rules.constraints, *terms))


def _is_allowed(term: Expr, program: Program) -> Constraint:
    span = term.span
    worst = Literal(span, REAL, math.inf if program.minimize else -math.inf)
    formula = operators.negation(Call(span, BOOL, "same", (term, worst)), span)
    return Constraint(None, span, formula, (Clause(Loop(), formula),))


def _is_worth_counting(arrays: list[Entries]) -> bool:
    if sum(each.size * math.log2(each.width or 1) for each in arrays) <= _BITS_TO_COUNT:
        return True
    widest = max(each.width for each in arrays)
    return sum(each.size for each in arrays) <= _ENTRIES_TO_COUNT < widest


def _by_counting(
    context: Context, instance: Instance, given: Values | None, arrays: list[Entries], cells: int
) -> tuple[Array, bool]:
    """A flag for each value that is known to be allowed, and whether those are all."""
    engine = solving.engine_of(context).native
    found = engine.marginals(instance, given) if engine and _is_worth_counting(arrays) else None
    if found is None or found[0] == -math.inf:
        return np.zeros(cells, bool), found is not None and not context.program.has_priorities
    log_count, marginals = found
    # One answer alone has a probability of 1 / count.
    is_seen = marginals > _NOISE
    return is_seen, log_count < -math.log(10 * _NOISE) or bool(is_seen.all())


def _by_solving(
    context: Context,
    instance: Instance,
    given: Values | None,
    arrays: list[Entries],
    is_seen: Array,
) -> None:
    starts = accumulate((each.size * each.width for each in arrays), initial=0)
    tables = [
        (each, is_seen[start : start + each.size * each.width].reshape(each.size, each.width))
        for each, start in zip(arrays, starts)
    ]
    # Any answer with a new value will do. Only the last solve needs a proof.
    request = Request(given=given, gap=0.9)
    while not is_seen.all():
        rewards = {
            variants.reward_key(each.name): each.nested((_REWARD * ~seen).tolist())
            for each, seen in tables
        }
        result = solving.solve_one(context, {**instance, **rewards}, request)
        if not result.objective:
            if result.status not in ("optimal", "infeasible"):
                raise SolverError("the solver could not prove that no other value is allowed")
            return
        for each, seen in tables:
            if each.is_scalar:  # Far quicker, and a schema has little else.
                seen[0, each.members.index(result[each.name])] = True
            else:
                seen[np.arange(each.size), each.positions(result[each.name])] = True
        tables = [(each, seen) for each, seen in tables if not seen.all()]
