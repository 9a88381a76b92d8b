"""The array path: a chunk of instances is ground together, and solved as one problem."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ccm import clock
from ccm.core.engine import Handoff
from ccm.data.containers import describe, is_frame
from ccm.data.formats.conll import Sentence
from ccm.data.members import Ranges
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.tables import untabled
from ccm.errors import CCMError, DataError, Fault, LimitError, closest, escaped
from ccm.ground import overflow
from ccm.ground.axes import axes_of
from ccm.ground.build import Values, ground, read_values
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.ground.pairs import pair_arrays
from ccm.ground.problem import Problem
from ccm.ground.reuse import Reuse
from ccm.inference import costs, pipeline, priorities, stages, timing
from ccm.inference.evaluation import RelaxedEvaluation, is_relaxed, reported_violations
from ccm.inference.outcome import Outcome
from ccm.inference.request import Request
from ccm.language.check import constraints
from ccm.language.check.program import Input, Meso, Program, Score, Set, Var, arrays_indexed_by
from ccm.result import Result

_QUICK = frozenset(("argmax", "search", "dp", "edmonds", "eisner", "lp"))
_CONLL_KEYS = frozenset(("n", "form", "lemma", "upos", "xpos", "feats", "head", "deprel"))


def prepare(context: Context, instances: Sequence[Any], common: Instance | None) -> list[Instance]:
    """The instances with the data that they share, checked for what is wrong at the top level."""
    for kind in set(map(type, instances)) - {dict}:
        _require_mapping(next(each for each in instances if type(each) is kind))
    common = {**context.bound, **shared_data(context, common)}
    instances = [untabled(context.program, instance, common) for instance in instances]
    merged = [{**common, **instance} for instance in instances] if common else list(instances)
    if (keys := context.keys) is not None and Sentence in map(type, instances):
        unused = _CONLL_KEYS - keys  # The reader adds these, so they are no misspellings.
        merged = [{k: v for k, v in each.items() if k not in unused} for each in merged]
    warn_of_misspellings(context, merged)
    if instances and isinstance(instances[0], Sentence) and "head" in instances[0]:
        _check_heads(context, merged[0])
    return context.trained.complete(context, merged) if context.trained else merged


def shared_data(context: Context, common: Instance | None) -> Instance:
    """`common` with its tables read."""
    _require_mapping(common := {} if common is None else common)
    return untabled(context.program, common, context.bound)


def _require_mapping(data: object) -> None:
    if not isinstance(data, Mapping):
        hint = "; `solve_many` takes a row for each instance" if is_frame(data) else ""
        raise DataError(
            f"data must map names to values, as a JSON object does, not {describe(data)}{hint}"
        )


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
    """A strict model raises instead, for any key that it does not take."""
    program, keys = context.program, set().union(*instances)
    if context.keys is not None and not keys <= context.keys:
        raise DataError(_refusal(context, keys))
    for key in keys - program.declarations.keys() - context.warned - {"id"}:
        names = [constraint.title for constraint in program.constraints if constraint.learned]
        for name, declared in program.declarations.items():
            is_data_set = isinstance(declared, Set) and declared.definition is None
            if is_data_set or isinstance(declared, Input | Score | Meso | Var):
                names.append(name)
        match = None if key in names else closest(str(key), set(names) - keys, cutoff=0.8)
        if match:
            advice = _advice(program, match, keys)
            context.warn_once(key, f"the data's key `{key}` is ignored; {advice}")
        elif len(context.warned) < 1000:
            context.warned.add(key)


def _refusal(context: Context, keys: set[Any]) -> str:
    taken = context.keys or frozenset()
    key = min(keys - taken, key=str)
    if isinstance(context.program.declarations.get(key), Var):
        return (
            f"`{key}` is a variable, so solving would ignore its value in the data; fix it with "
            "`given`, or name it in the schema's `inputs`"
        )
    names = taken & context.program.data_keys - {"id"}
    names = frozenset(filter(str.isidentifier, names))
    match = closest(str(key), names - keys) or closest(str(key), names)
    listed = ", ".join(f"`{name}`" for name in sorted(names)) or "no data"
    advice = _advice(context.program, match, keys) if match else f"it takes {listed}"
    return f"the data has `{escaped(str(key))}`, which the model does not take; {advice}"


def _advice(program: Program, match: str, keys: set[Any]) -> str:
    """A key such as `tokens` is likelier to hold an input over `Tokens` than that set's members."""
    declared = program.declarations.get(match)
    for name, _ in arrays_indexed_by(declared, program) if isinstance(declared, Set) else ():
        array = program.declarations[name]
        if isinstance(array, Input) and array.default is None and name not in keys:
            return f"if it is the model's `{name}`, rename it"
    return f"did you mean `{match}`?"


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

    `handoffs` has what the core made of each instance, if it saw them. `OutOfTime` is raised if the
    instances cannot share the time.
    """
    used, began = max((each.seconds for each in handoffs), default=0.0), time.monotonic()
    if len(chunk) > 1 and used > costs.SHARE_THAT_SETS_APART * request.seconds:
        raise clock.OutOfTime
    seconds = request.seconds - used
    if not request.relax:
        return _solve_chunk(context, chunk, request, seconds, handoffs)
    results: dict[int, Result] = {}
    cells = 0
    if hopeful := [k for k in range(len(chunk)) if not (handoffs and handoffs[k].is_lost)]:
        own = [handoffs[k] for k in hopeful if handoffs]
        found, cells = _solve_chunk(context, [chunk[k] for k in hopeful], request, seconds, own)
        results |= {k: result for k, result in zip(hopeful, found) if result.objective is not None}
    if lost := [k for k in range(len(chunk)) if k not in results]:
        seconds -= (time.monotonic() - began) / len(chunk)
        plain = replace(request, relax=False)
        found, more = _solve_chunk(relaxed(context), [chunk[k] for k in lost], plain, seconds, ())
        results, cells = results | dict(zip(lost, found)), cells + more
    return [results[k] for k in range(len(chunk))], cells


def relaxed(context: Context) -> Context:
    """The same model, but with hard rules that may be broken."""
    if "relaxed" not in context.caches:
        context.caches["relaxed"] = replace(context, program=constraints.relaxed(context.program))
    return context.caches["relaxed"]


def _solve_chunk(
    context: Context,
    chunk: Sequence[Any],
    request: Request,
    seconds: float,
    handoffs: Sequence[Handoff],
) -> tuple[list[Result], int]:
    began = time.monotonic()
    with timing.stage("predicting" if context.trained else "grounding"):
        instances = prepare(context, chunk, request.common)
    given = None if request.given is None else [request.given] * len(instances)
    reuse = context.caches.get("reuse") or context.caches.setdefault("reuse", Reuse(context))
    problem = None
    with as_errors():
        with (
            timing.stage("grounding"),
            clock.until(began + costs.seconds_together(seconds, len(chunk))),
        ):
            problem = reuse.ground(instances, given)
        if problem is None and len(chunk) > 1:
            raise clock.OutOfTime
        if problem is None:
            known = handoffs[0].result if handoffs and handoffs[0].is_open else None
            if known and context.program.has_priorities and known.objective is None:
                known = None  # Its bound is for the answers that keep every rule.
            return [known or Result("unknown", id=instances[0].get("id"))], costs.CELLS_IN_A_CHUNK
        seconds -= (time.monotonic() - began) / len(chunk)
        outcome = _settle(context, problem, request, seconds, handoffs)
        if problem.has_huge_scores:
            _require_no_overflow(problem, outcome, seconds)
        with timing.stage("results"):
            results = results_of(context, problem, outcome, instances)
    searched = len(results) - sum(map(_QUICK.__contains__, outcome.method.tolist()))
    return results, problem.cells + costs.CELLS_FOR_A_SEARCH * searched


def _require_no_overflow(problem: Problem, outcome: Outcome, seconds: float) -> None:
    """An instance only looks infeasible if the scores of all its answers add up to -inf."""
    if (is_suspect := outcome.bound == -math.inf).any():
        rules = problem.changed(lambda block: priorities.forbidding(block, problem))
        if (pipeline.solve(rules, seconds=seconds).objective[is_suspect] > -math.inf).any():
            raise overflow.refusal(next(b for b in problem.materialised if not b.is_hard))


def _take_hint(problem: Problem, outcome: Outcome, hint: Values) -> None:
    domains = problem.domains
    for _, ids, values in read_values(problem.variables, [hint] * problem.instances, "`hint`"):
        outcome.hint[ids] = domains.option_of(ids, values.astype(np.int64))


def _choice_of(problem: Problem, handoffs: Sequence[Handoff]) -> Array:
    domains = problem.domains
    ids = (~domains.is_outside).nonzero()[0]
    choice = np.zeros(len(domains), np.intp)
    choice[ids[domains.instance[ids].argsort(kind="stable")]] = np.concatenate(
        [h.choice for h in handoffs]
    )
    return choice


def _resume(problem: Problem, outcome: Outcome, handoffs: Sequence[Handoff]) -> None:
    """Record the candidates and bounds that the core's search had reached."""
    choice, sign = _choice_of(problem, handoffs), -1.0 if problem.program.minimize else 1.0
    results = [each.result for each in handoffs if each.result]
    bound = np.array([math.inf if each.bound is None else sign * each.bound for each in results])
    methods = np.array([each.method for each in results], object)
    objective = RelaxedEvaluation(problem, choice).objective
    outcome.record(methods, outcome.is_open, choice, objective, bound)


def _settle(
    context: Context,
    problem: Problem,
    request: Request,
    seconds: float,
    handoffs: Sequence[Handoff],
) -> Outcome:
    outcome = Outcome(problem, request.options())
    if request.hint is not None:
        _take_hint(problem, outcome, request.hint)
    if request.stages:
        return stages.solve(problem, request.stages, request.solver, seconds, outcome)
    is_resumed = bool(handoffs) and all(each.is_open for each in handoffs)
    if problem.program.has_priorities:
        if is_resumed:
            outcome.hint = _choice_of(problem, handoffs)
        return pipeline.solve(problem, request.solver, seconds, outcome)
    if is_resumed:
        _resume(problem, outcome, handoffs)
        pipeline.relax(problem, outcome, seconds)
        return outcome
    if not request.amortize:
        return pipeline.solve(problem, request.solver, seconds, outcome)
    from ccm.inference.amortize import Memory

    memory, began = context.caches.setdefault("answers", Memory()), time.monotonic()
    with timing.stage("amortized"):
        keys = memory.recall(problem, outcome)
    if outcome.is_open.any():
        seconds -= (time.monotonic() - began) / problem.instances
        pipeline.solve(problem, request.solver, seconds, outcome)
        with timing.stage("amortized"):
            memory.remember(problem, outcome, keys)
    return outcome


def results_of(
    context: Context, problem: Problem, outcome: Outcome, instances: Sequence[Instance]
) -> list[Result]:
    sign = -1.0 if problem.program.minimize else 1.0
    violations: list[dict[str, int]] = [{} for _ in instances]
    for name, counts in reported_violations(problem, outcome.choice).items():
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
    for number in (
        is_relaxed(problem, outcome.choice).nonzero()[0].tolist() if problem.ranked else ()
    ):
        if results[number].objective is not None:
            results[number].status = "relaxed"
    if (pairs := pair_arrays(context)).sets:
        for result, instance in zip(results, instances):
            pairs.attach(result, instance)
    axes = axes_of(context)
    sets = (d.sets for array in problem.variables.values() for d in array.index.layout.dimensions)
    is_plain = axes.plain is not None and all(isinstance(each, Ranges) for each in sets)
    for result, instance in zip(results, instances):
        if is_plain or result.objective is None:
            result._axes = axes.plain  # type: ignore[misc]  # noqa: SLF001
        else:
            axes.attach(result, instance)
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
        except (CCMError, clock.OutOfTime) as error:
            if len(chunk) == 1:
                return [failed(chunk[0], error)], costs.CELLS_FOR_A_SEARCH
        halves = slice(len(chunk) // 2), slice(len(chunk) // 2, None)
        (first, cells), (second, more) = (
            self._solve_apart(chunk[half], request, handoffs[half]) for half in halves
        )
        return first + second, cells + more
