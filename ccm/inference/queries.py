"""More than the best answer for one instance: the k best, and marginal probabilities."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ccm import clock
from ccm.data import ragged
from ccm.data.containers import copied
from ccm.data.options import require_flag, require_whole
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.values import kind_of
from ccm.errors import CCMWarning, DataError, LimitError, suggestion
from ccm.ground.build import Values, holding, read_values
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.variables import VariableArray, declare_variables
from ccm.inference import batch, pipeline, solving
from ccm.inference.marginals import expectations
from ccm.inference.ranking import best_k
from ccm.inference.request import Request
from ccm.inference.sampling import COLLAPSE, Sample
from ccm.inference.sums import Expectations
from ccm.result import Result

_VAGUE = math.log(2)


@dataclass(frozen=True, eq=False)
class Marginals:
    """Probabilities, where each allowed assignment weighs exp(objective), or exp(-objective)
    under `minimize`.

    `marginals["tag"]` has the variable's index axes and then one for its declared values, which
    `labels["tag"]` lists. An entry that the index's `where` leaves out is NaN. If nothing is
    allowed, `log_z` is -inf and there are no arrays. Unless `exact`, all are estimates. If
    `relaxed`, they range over the answers that break the fewest groundings of hard rules.

    `max_error` is how far an estimated probability may be off: three standard errors of the least
    certain one. `log_z_error` is the same for `log_z`, and infinite if the sampler got lost. Both
    are estimates too, since all draws can miss a mode that is far from the best answer.
    """

    log_z: float
    exact: bool
    labels: dict[str, list[Any]] = field(default_factory=dict)
    id: Any = None
    relaxed: bool = False
    max_error: float = 0.0
    log_z_error: float = 0.0
    _arrays: dict[str, Array] = field(default_factory=dict, repr=False)
    _nested: dict[str, Any] = field(default_factory=dict, repr=False)
    _query: _Query | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_query": None}

    @property
    def feasible(self) -> bool:
        """Whether any assignment is allowed."""
        return self.log_z > -math.inf

    @property
    def collapsed(self) -> bool:
        """Whether `max_error` is over 0.2, so that neither estimates nor errors are of use."""
        return self.max_error > COLLAPSE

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

    def probability(self, values: Values | Result) -> float:
        """Of a whole answer, or of a part of one, in which None leaves an entry open."""
        if not self.feasible:
            raise DataError("nothing has a probability, since the instance is infeasible")
        if self._query is None:
            raise DataError("pickled marginals have lost their model, which `probability` needs")
        values = values.values if isinstance(values, Result) else values
        log, error = self._query.log_probability(values, self)
        if self.collapsed or error > _VAGUE:
            message = "this probability is sampled, and may be off by more than a factor of 2"
            warnings.warn(message, CCMWarning, stacklevel=2)
        return math.exp(min(log, 0))

    def to_dict(self) -> dict[str, Any]:
        """The JSON form: `marginals` is laid out like a result's values, a list for each value."""
        named = {} if self.id is None else {"id": self.id}
        if not self.feasible:
            return {**named, "status": "infeasible"}
        found: dict[str, Any] = {"log_z": self.log_z, "exact": self.exact}
        if not self.exact:
            of_log_z = self.log_z_error if self.log_z_error < math.inf else None
            found |= {
                "max_error": self.max_error,
                "log_z_error": of_log_z,
                "collapsed": self.collapsed,
            }
        found["labels"] = self.labels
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
    require_flag("relax", relax)
    [instance] = batch.prepare(context, [{} if data is None else data], common)
    query = _Query(context, _kept(context, instance), copied(given), int(seed))
    with batch.as_errors():
        log_z, rows, samples = query.in_the_core() or query.on_arrays()
    if relax and log_z == -math.inf:
        return marginals(batch.relaxed(context), data, common, given, seed)
    is_relaxed = context.program.is_relaxed and log_z > -math.inf
    errors = max((each.error for each in samples), default=0.0), _log_z_error(samples)
    result = Marginals(
        log_z, not samples, {}, instance.get("id"), is_relaxed, *errors, _query=query
    )
    if result.collapsed:
        size = max(len(each.part.free) for each in samples if each.error > COLLAPSE)
        message = (
            f"sampling has collapsed on {size:,} variables that are too tangled to sum exactly, so "
            "these marginals may be far off; fix some variables, or loosen the rules that tie them"
        )
        warnings.warn(message, CCMWarning, stacklevel=3)
    for array, own in rows:
        name, layout = array.declared.name, array.index.layout
        labels = result.labels[name] = array.values.members(0, layout.symbols)
        own = own.reshape(len(array.ids), len(labels)).clip(0, 1)
        result._nested[name] = array.nested(own.tolist())[0]
        if layout.cells and not layout.cells.fits.all():
            continue
        table = np.full((layout.full.total, len(labels)), math.nan)
        table[layout.full_slots[array.index.slots]] = own
        shape = [int(size[0]) for size in layout.sizes]
        result._arrays[name] = table.reshape(*shape, len(labels))
    return result


def _log_z_error(samples: Sequence[Sample]) -> float:
    """A plain sum, since the parts share a seed, and errors include a bias."""
    return sum((each.log_z_error for each in samples), 0.0)


def _kept(context: Context, instance: Instance) -> dict[str, Any]:
    """A copy of what the model reads, which the caller may change before `probability` is asked."""
    program = context.program
    read = {*program.declarations, *(rule.title for rule in program.constraints)}
    return {
        key: value if key not in read or value is context.bound.get(key) else copied(value)
        for key, value in instance.items()
    }


class _Found(NamedTuple):
    log_z: float
    rows: list[tuple[VariableArray, Array]]
    """For each entry of each array, a probability for each declared value."""
    samples: Sequence[Sample] = ()


@dataclass(frozen=True, eq=False)
class _Query:
    context: Context
    instance: dict[str, Any]
    given: Values | None
    seed: int

    def _summed(self, given: Values | None) -> tuple[float, Array] | None:
        engine = None if self.context.program.is_relaxed else solving.engine_of(self.context).native
        return engine.marginals(self.instance, given) if engine else None

    def in_the_core(self) -> _Found | None:
        if (found := self._summed(self.given)) is None:
            return None
        arrays = declare_variables(Grounder(self.context, [self.instance]))[0].values()
        sizes = [len(array.ids) * int(array.values.count.max()) for array in arrays]
        self.context.program.limits.require("max_cells", sum(sizes), "the table of marginals")
        return _Found(found[0], list(zip(arrays, np.split(found[1], np.cumsum(sizes)))))

    @cached_property
    def _problem(self) -> Problem:
        """With only the answers that the priorities leave, whatever is fixed afterwards."""
        problem = batch.ground_safely(self.context, [self.instance], given=[self.given])
        return pipeline.narrowed(problem)[0]

    @cached_property
    def _expectations(self) -> Expectations:
        return expectations(self._problem, seed=self.seed)

    def on_arrays(self) -> _Found:
        problem = self._problem
        values = problem.domains.size.sum(dtype=float)
        problem.domains.limits.require("max_cells", values, "the table of marginals")
        found = self._expectations
        arrays = problem.variables.values() if found.log_z[0] > -math.inf else ()
        rows = [(array, _rows(problem, array, found.options)) for array in arrays]
        return _Found(float(found.log_z[0]), rows, found.samples)

    def log_probability(self, values: Values, whole: Marginals) -> tuple[float, float]:
        """And its error."""
        if whole.exact and self.given is None and (summed := self._summed(values)):
            return summed[0] - whole.log_z, 0.0
        with batch.as_errors():
            problem = self._problem
            options = np.full(len(problem.domains), -1)
            for _, ids, chosen in read_values(problem.variables, [values], "`values`"):
                options[ids] = problem.domains.option_of(ids, chosen.astype(np.int64))
                if (options[ids] < 0).any():  # A meso has removed it.
                    return -math.inf, 0.0
            counted = (0.0, math.inf) if whole.exact else self._counted(options)
            if counted[1] <= whole.log_z_error and counted[1] < math.inf:
                return counted
            fixed = self._fixed(options)
        if fixed.log_z[0] == -math.inf:
            return -math.inf, 0.0
        error = whole.log_z_error + _log_z_error(fixed.samples)
        return counted if counted[1] < error else (float(fixed.log_z[0]) - whole.log_z, error)

    def _counted(self, options: Array) -> tuple[float, float]:
        """From the draws that have these options, which is best unless they are few."""
        log, error = 0.0, 0.0
        drawn = np.full(len(options), -1)
        for each in self._expectations.samples:
            share, own_error = each.share(options)
            if not share:
                return 0.0, math.inf
            log, error = log + math.log(share), error + own_error / share
            drawn[each.part.ids] = each.part.choice(each.states[0])
        # With the sampled parts held at any allowed state, what remains is exact.
        if (options[drawn < 0] >= 0).any():
            rest = self._fixed(np.where(drawn < 0, options, drawn))
            log += float(rest.log_z[0] - self._fixed(drawn).log_z[0])
        return log, error

    def _fixed(self, options: Array) -> Expectations:
        problem, domains = self._problem, self._problem.domains
        blocks = [*problem.materialised]
        for array in problem.variables.values():
            if len(ids := array.ids[options[array.ids] >= 0]):
                values = domains.pool.members[domains.first[ids] + options[ids]]
                blocks.append(holding(array, ids, values.astype(array.dtype), domains))
        fixed = replace(problem, materialised=blocks, folded=None, covered=None)
        return expectations(fixed, seed=self.seed)


def _rows(problem: Problem, array: VariableArray, options: Array) -> Array:
    """For each variable of the array, a probability for each declared value."""
    domains, ids, width = problem.domains, array.ids, int(array.values.count.max())
    domains.limits.require("max_cells", len(ids) * width, "the table of marginals")
    rows, sizes = np.zeros((len(ids), width)), domains.size[ids]
    if rows.size:
        owners, values = ragged.owners(sizes), domains.options(ids).astype(array.dtype)
        declared = array.values.flatten(1)
        declared = domains.symbols.widen(declared, kind_of(values)).astype(array.dtype)
        order = declared.argsort()
        columns = order[declared[order].searchsorted(values)]
        rows[owners, columns] = options[ragged.spans(ragged.starts(domains.size)[ids], sizes)]
    return rows
