"""More than the best answer for one instance: the k best, and marginal probabilities."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.options import require_flag, require_whole
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.values import kind_of
from ccm.errors import DataError, Fault, LimitError, suggestion
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.ground.problem import Problem
from ccm.ground.variables import VariableArray
from ccm.inference import batch
from ccm.inference.marginals import expectations
from ccm.inference.ranking import best_k
from ccm.inference.request import Request
from ccm.result import Result


@dataclass(frozen=True, eq=False)
class Marginals:
    """Probabilities, where each allowed assignment weighs exp(objective), or exp(-objective)
    under `minimize`.

    `marginals["tag"]` has the variable's index axes and then one for its declared values, which
    `labels["tag"]` lists. An entry that the index's `where` leaves out is NaN. If nothing is
    allowed, `log_z` is -inf and there are no arrays. Unless `exact`, all are estimates. If
    `relaxed`, they range over the answers that break the fewest groundings of hard rules.
    """

    log_z: float
    exact: bool
    labels: dict[str, list[Any]] = field(default_factory=dict)
    id: Any = None
    relaxed: bool = False
    _arrays: dict[str, Array] = field(default_factory=dict, repr=False)
    _nested: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def feasible(self) -> bool:
        """Whether any assignment is allowed."""
        return self.log_z > -math.inf

    def __getitem__(self, name: str) -> Array:
        if not self.feasible:
            raise KeyError("there are no marginals, since the instance is infeasible")
        if name not in self._nested:
            raise KeyError(f"there is no variable `{name}`{suggestion(name, self._nested)}")
        if name not in self._arrays:
            raise LimitError(
                f"an array of the marginals of `{name}` would be past the limit max_cells; "
                "`to_dict()` has those of the entries that exist"
            )
        return self._arrays[name]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: `marginals` is laid out like a result's values, a list for each value."""
        named = {} if self.id is None else {"id": self.id}
        if not self.feasible:
            return {**named, "status": "infeasible"}
        found = {"log_z": self.log_z, "exact": self.exact, "labels": self.labels}
        status = "relaxed" if self.relaxed else "feasible"
        return {**named, "status": status, **found, "marginals": self._nested}


def top_k(context: Context, data: Instance | None, k: int, request: Request) -> list[Result]:
    """The k best answers, or all if there are fewer: none for an infeasible instance.

    If the search stops short, the last result has the status `unknown`.
    """
    require_whole("k", k, 1)
    deadline, problem = clock.after(request.seconds), None
    instances = batch.prepare(context, [{} if data is None else data], request.common)
    with clock.until(deadline):
        problem = batch.ground_safely(context, instances, given=[request.given])
    if problem is None:
        return [Result("unknown", id=instances[0].get("id"))]
    with batch.as_errors():
        outcomes = best_k(problem, int(k), request.solver, clock.left(deadline))
    if request.relax and not outcomes:
        rest = replace(request, time_limit=clock.left(deadline), relax=False)
        return top_k(batch.relaxed(context), data, k, rest)
    return [batch.results_of(context, problem, outcome, instances)[0] for outcome in outcomes]


def marginals(
    context: Context,
    data: Instance | None,
    common: Instance | None = None,
    given: Values | None = None,
    seed: int = 0,
    relax: bool = False,
) -> Marginals:
    """The distribution of each variable. `seed` matters only where it has to be sampled."""
    require_whole("seed", seed, 0)
    instances = batch.prepare(context, [{} if data is None else data], common)
    try:
        problem = batch.ground_safely(context, instances, given=[given])
        values = problem.domains.size.sum(dtype=float)
        problem.domains.limits.require("max_cells", values, "the table of marginals")
        found = expectations(problem, seed=int(seed))
    except Fault as fault:
        raise DataError(fault.message) from None
    if require_flag("relax", relax) and found.log_z[0] == -math.inf:
        return marginals(batch.relaxed(context), data, common, given, seed)
    log_z, name = float(found.log_z[0]), instances[0].get("id")
    is_relaxed = context.program.is_relaxed and log_z > -math.inf
    result = Marginals(log_z, bool(found.exact[0]), id=name, relaxed=is_relaxed)
    for variable, array in problem.variables.items() if result.feasible else ():
        labels = result.labels[variable.name] = array.values.members(0, problem.domains.symbols)
        rows, layout = _rows(problem, array, found.options, len(labels)), array.index.layout
        result._nested[variable.name] = array.nested(rows.tolist())[0]
        if layout.cells and not layout.cells.fits.all():
            continue
        table = np.full((layout.full.total, len(labels)), math.nan)
        table[layout.full_slots[array.index.slots]] = rows
        shape = [int(size[0]) for size in layout.sizes]
        result._arrays[variable.name] = table.reshape(*shape, len(labels))
    return result


def _rows(problem: Problem, array: VariableArray, options: Array, width: int) -> Array:
    """For each variable of the array, a probability for each declared value."""
    domains, ids = problem.domains, array.ids
    domains.limits.require("max_cells", len(ids) * width, "the table of marginals")
    rows, sizes = np.zeros((len(ids), width)), domains.size[ids]
    if rows.size:
        owners, values = ragged.owners(sizes), domains.options(ids).astype(array.dtype)
        declared = array.values.flatten(1)
        declared = domains.symbols.widen(declared, kind_of(values)).astype(array.dtype)
        order = declared.argsort()
        columns = order[declared[order].searchsorted(values)]
        rows[owners, columns] = options[ragged.spans(ragged.starts(domains.size)[ids], sizes)]
    return rows.clip(0, 1)
