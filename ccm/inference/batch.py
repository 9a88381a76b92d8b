"""The array path: a chunk of instances is ground together, and solved as one problem."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ccm.core.engine import Handoff
from ccm.data.conll import Sentence
from ccm.data.containers import describe
from ccm.data.sets import Instance
from ccm.errors import CCMError, DataError, Fault, LimitError, closest
from ccm.ground.budget import OutOfTime
from ccm.ground.build import Values, ground
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.ground.pairs import pair_arrays
from ccm.ground.problem import Problem
from ccm.ground.reuse import Reuse
from ccm.inference import costs, pipeline, timing
from ccm.inference.evaluation import RelaxedEvaluation, soft_violations
from ccm.inference.outcome import Outcome
from ccm.language.check.program import Input, Meso, Score, Set, Var
from ccm.result import Result

_QUICK = frozenset(("argmax", "search", "dp", "edmonds", "eisner", "lp"))


@dataclass(frozen=True)
class Request:
    """How to solve each instance."""

    common: Instance | None = None
    solver: str = "auto"
    time_limit: float | None = None
    given: Values | None = None
    amortize: bool = False

    def __post_init__(self) -> None:
        pipeline.check_solver(self.solver)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, int | float) and limit >= 0):
            raise DataError(f"`time_limit` must be a number of seconds, not {describe(limit)}")

    @property
    def seconds(self) -> float:
        return math.inf if self.time_limit is None else min(self.time_limit, 1e9)


def prepare(context: Context, instances: Sequence[Any], common: Instance | None) -> list[Instance]:
    """The instances with the data that they share, checked for what is wrong at the top level."""
    for kind in set(map(type, instances if common is None else [*instances, common])) - {dict}:
        example = next(each for each in (*instances, common) if type(each) is kind)
        if not isinstance(example, Mapping):
            raise DataError(
                f"data must map names to values, as a JSON object does, not {describe(example)}"
            )
    common = {**context.bound, **(common or {})}
    merged = [{**common, **instance} for instance in instances] if common else list(instances)
    warn_of_misspellings(context, merged)
    if instances and isinstance(instances[0], Sentence) and "head" in instances[0]:
        _check_heads(context, merged[0])
    return context.trained.complete(context, merged) if context.trained else merged


def _check_heads(context: Context, sentence: Instance) -> None:
    head = context.program.declarations.get("head")
    if isinstance(head, Var | Input) and head.index.binders:
        grounder = Grounder(context, [sentence])
        words = ground_index(grounder, head).layout.dimensions[0]
        if words.sets.members(0, grounder.symbols)[:1] == [0]:
            raise DataError(
                f"a CoNLL file's `head` counts words from 1, but `{words.title}` starts at 0; "
                "declare `input n: int` and index the words by `1..n`",
                head.span,
            )


def warn_of_misspellings(context: Context, instances: Sequence[Instance]) -> None:
    program, keys = context.program, set().union(*instances)
    for key in keys - program.declarations.keys() - context.warned - {"id"}:
        names = [constraint.title for constraint in program.constraints if constraint.learned]
        for name, declared in program.declarations.items():
            is_data_set = isinstance(declared, Set) and declared.definition is None
            if is_data_set or isinstance(declared, Input | Score | Meso | Var):
                names.append(name)
        match = None if key in names else closest(str(key), set(names) - keys, cutoff=0.8)
        if match:
            context.warn_once(key, f"the data's key `{key}` is ignored; did you mean `{match}`?")
        elif len(context.warned) < 1000:
            context.warned.add(key)


def ground_safely(context: Context, instances: Sequence[Instance], **options: Any) -> Problem:
    with as_errors():
        return ground(context, instances, **options)


@contextlib.contextmanager
def as_errors() -> Iterator[None]:
    """Faults that can come from deep inside any stage, as ccm's own errors."""
    try:
        yield
    except RecursionError:
        raise LimitError("this model nests too deeply") from None
    except MemoryError:
        raise LimitError("this instance needs more memory than there is") from None
    except Fault as fault:
        raise DataError(fault.message) from None


def solve_chunk(
    context: Context, chunk: Sequence[Any], request: Request, handoffs: Sequence[Handoff] = ()
) -> tuple[list[Result], int]:
    """The results, and the size of the problem. A fault in any instance is raised.

    `handoffs` has what the core made of each instance, if it saw them.
    """
    seconds = request.seconds - max((each.seconds for each in handoffs), default=0.0)
    with timing.stage("predicting" if context.trained else "grounding"):
        instances = prepare(context, chunk, request.common)
    deadline = time.monotonic() + seconds
    given = None if request.given is None else [request.given] * len(instances)
    reuse = context.caches.get("reuse") or context.caches.setdefault("reuse", Reuse(context))
    with as_errors():
        try:
            with timing.stage("grounding"):
                problem = reuse.ground(instances, given, deadline)
        except OutOfTime:
            if len(chunk) > 1:
                raise
            return [Result("unknown", id=instances[0].get("id"))], costs.CELLS_IN_A_CHUNK
        outcome = _settle(context, problem, request, deadline, handoffs)
        with timing.stage("results"):
            results = results_of(context, problem, outcome, instances)
    searched = len(results) - sum(map(_QUICK.__contains__, outcome.method.tolist()))
    return results, problem.cells + costs.CELLS_FOR_A_SEARCH * searched


def _resumed(problem: Problem, handoffs: Sequence[Handoff]) -> Outcome:
    """The candidates and bounds that the core's search had reached."""
    domains, outcome = problem.domains, Outcome(problem)
    ids = (~domains.is_outside).nonzero()[0]
    choice = np.zeros(len(domains), np.intp)
    choice[ids[domains.instance[ids].argsort(kind="stable")]] = np.concatenate(
        [h.choice for h in handoffs]
    )
    bound = np.array([each.bound for each in handoffs])
    outcome.record(
        "search", outcome.is_open, choice, RelaxedEvaluation(problem, choice).objective, bound
    )
    return outcome


def _settle(
    context: Context,
    problem: Problem,
    request: Request,
    deadline: float,
    handoffs: Sequence[Handoff],
) -> Outcome:
    if handoffs and not any(each.reason for each in handoffs):
        outcome = _resumed(problem, handoffs)
        pipeline.relax(problem, outcome, deadline - time.monotonic())
        return outcome
    if not request.amortize:
        return pipeline.solve(problem, request.solver, deadline - time.monotonic())
    from ccm.inference.amortize import Memory

    memory, outcome = context.caches.setdefault("answers", Memory()), Outcome(problem)
    with timing.stage("amortized"):
        keys = memory.recall(problem, outcome)
    if outcome.is_open.any():
        pipeline.solve(problem, request.solver, deadline - time.monotonic(), outcome)
        with timing.stage("amortized"):
            memory.remember(problem, outcome, keys)
    return outcome


def results_of(
    context: Context, problem: Problem, outcome: Outcome, instances: Sequence[Instance]
) -> list[Result]:
    sign = -1.0 if problem.program.minimize else 1.0
    violations: list[dict[str, int]] = [{} for _ in instances]
    for name, counts in soft_violations(problem, outcome.choice).items():
        for number in counts.nonzero()[0].tolist():
            violations[number][name] = int(counts[number])
    objectives = (sign * outcome.objective + 0.0).tolist()
    statuses, ids = outcome.statuses(), [instance.get("id") for instance in instances]
    values = problem.decode(outcome.choice)
    columns = statuses, objectives, values, violations, objectives, outcome.method.tolist(), ids
    results = list(map(Result, *columns))
    for number, status in enumerate(statuses):
        if status != "optimal":
            result, bound = results[number], sign * float(outcome.bound[number])
            result.bound = bound if math.isfinite(bound) else None
            if status != "feasible":
                result.objective, result.values, result.violations = None, {}, {}
    if (pairs := pair_arrays(context)).sets:
        for result, instance in zip(results, instances):
            pairs.attach(result, instance)
    return results


def read_ahead(source: Iterator[Any], size: int) -> tuple[list[Any], Exception | None]:
    """If the source fails, the instances before the fault are still solved."""
    chunk: list[Any] = []
    try:
        chunk.extend(islice(source, size))
    except Exception as fault:
        return chunk, fault
    return chunk, None


def failed(instance: Any, error: Exception) -> Result:
    name = instance.get("id") if isinstance(instance, Mapping) else None
    return Result("error", id=name, error=str(error))


class Chunker:
    """Solves instances in chunks, which grow up to `batch_size` while their arrays stay small."""

    def __init__(self, context: Context, batch_size: int) -> None:
        self.context, self.batch_size, self.size = context, batch_size, 1

    def results(
        self, source: Iterator[Any], request: Request, handoffs: Sequence[Handoff] = ()
    ) -> Iterator[Result]:
        while True:
            size = self.size
            chunk, fault = read_ahead(source, size)
            own, handoffs = handoffs[:size], handoffs[size:]
            if chunk:
                results, cells = self._solve_apart(chunk, request, own)
                # One instance says little about the others.
                most = min(self.batch_size, 32) if size == 1 else self.batch_size
                self.size = max(1, min(most, costs.CELLS_IN_A_CHUNK * len(chunk) // max(cells, 1)))
                yield from results
            if fault:
                raise fault
            if len(chunk) < size:
                return

    def _solve_apart(
        self, chunk: Sequence[Any], request: Request, handoffs: Sequence[Handoff]
    ) -> tuple[list[Result], int]:
        """Halves a chunk until each faulty instance stands alone."""
        try:
            return solve_chunk(self.context, chunk, request, handoffs)
        except (CCMError, OutOfTime) as error:
            if len(chunk) == 1:
                return [failed(chunk[0], error)], costs.CELLS_FOR_A_SEARCH
        halves = slice(len(chunk) // 2), slice(len(chunk) // 2, None)
        (first, cells), (second, more) = (
            self._solve_apart(chunk[half], request, handoffs[half]) for half in halves
        )
        return first + second, cells + more
