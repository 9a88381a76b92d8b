"""Instances in, results out. The core goes first, and the array path takes what it hands over."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ccm.core.engine import Engine, Handoff
from ccm.core.transitivity.rewriting import UNFORESEEN, with_clusters
from ccm.data.sets import Instance
from ccm.data.tables import has_tables
from ccm.errors import CCMError
from ccm.ground.context import Context
from ccm.inference import batch, costs, timing
from ccm.inference.request import Request
from ccm.result import Result


def engine_of(context: Context, is_bound: bool = True, as_written: bool = False) -> Engine:
    key = "engine" + " unbound" * (not is_bound) + " as written" * as_written
    if key not in context.caches:
        program = context.program if as_written else with_clusters(context.program)
        context.caches[key] = Engine(program, context.bound if is_bound else {}, context.keys)
    return context.caches[key]


def reason_for_arrays(context: Context, request: Request) -> str:
    """Why no instance of this request goes through the core's interpreter; empty if they do."""
    if request.solver != "auto":
        return f"the solver `{request.solver}` takes the whole ground problem"
    if request.amortize:
        return "amortising compares ground problems"
    if request.stages:
        return "stages are cut from the whole ground problem"
    return engine_of(context).reason


def solve_one(
    context: Context, data: Any, request: Request, tried: Handoff | None = None
) -> Result:
    """A fault is raised. `tried` is what the core has said of it already."""
    if reason := reason_for_arrays(context, request):
        timing.note(reason)
        return batch.solve_chunk(context, [data], request)[0][0]
    if tried is None or type(data) is not dict:
        [data], request = _for_the_core(context, [data], request)
        engine = engine_of(context).native
        assert engine
        found = engine.solve(
            data, request.common, request.given, request.seconds, request.options()
        )
    else:
        found = tried
    if isinstance(found, Handoff):
        found = _look_over(context, data, request, found)
    if isinstance(found, Result):
        return found
    return batch.solve_chunk(context, [data], request, [found])[0][0]


def _for_the_core(
    context: Context, chunk: Sequence[Any], request: Request
) -> tuple[Sequence[Any], Request]:
    """Plain dicts, with the tables that a trained model predicts."""
    kinds = {type(request.common), *map(type, chunk)} - {type(None)}
    if context.trained is None and kinds <= {dict}:
        return chunk, request
    return _prepared(context, chunk, request)


def _prepared(
    context: Context, chunk: Sequence[Any], request: Request
) -> tuple[Sequence[Any], Request]:
    with timing.stage("predicting" if context.trained else "reading"):
        prepared = batch.prepare(context, chunk, request.common)
    return [dict(each) for each in prepared], replace(request, common=None)


def _has_tables(*dicts: Any) -> bool:
    return any(isinstance(each, dict) and has_tables(each) for each in dicts)


def _look_over(context: Context, data: Any, request: Request, handoff: Handoff) -> Result | Handoff:
    """Warn if there is cause. Gives the result if the core has one, or can get one."""
    if handoff.result is None and _has_tables(data, request.common):
        [data], request = _prepared(context, [data], request)
        engine = engine_of(context)
        assert engine.native
        seconds = request.seconds - handoff.seconds
        found = engine.native.solve(data, None, request.given, seconds, request.options())
        if isinstance(found, Result):
            return found
        handoff = found
    for as_written in (False, True):
        if not (handoff.reason == UNFORESEEN if as_written else handoff.overrides):
            continue
        engine = engine_of(context, is_bound=False, as_written=as_written)
        common = {**context.bound, **(request.common or {})}
        assert engine.native
        seconds = request.seconds - handoff.seconds
        found = engine.native.solve(data, common, request.given, seconds, request.options())
        if isinstance(found, Result):
            return found
        batch.warn_of_misspellings(context, [{**common, **data}])
        engine.pass_over({**common, **data})
        handoff = found
    if handoff.is_lost:
        timing.note("not all rules can be kept, so the instance is solved in stages")
        return handoff
    if handoff.result is None or handoff.is_open:
        timing.note(handoff.reason or "the core's search ran long, so the LP took over")
        return handoff
    [instance] = batch.prepare(context, [data], request.common)
    engine_of(context).pass_over(instance)
    if handoff.may_warn:
        batch.ground_safely(context, [instance])
    return handoff.result


class Stream:
    """Solves one stream of instances, in order. A faulty one gives an `error` result."""

    def __init__(
        self, context: Context, request: Request, batch_size: int, threads: int = 1
    ) -> None:
        self.context, self.request, self.batch_size, self.threads = (
            context,
            request,
            batch_size,
            threads,
        )
        self._core_seconds = self._array_seconds = 0.0
        self._arrays = batch.Chunker(context, batch_size)
        self._work = 0.0
        """Of the last chunk, as a share of what the core does in one call."""

    @property
    def needs_python(self) -> bool:
        """Whether the array path takes so much of the time that threads are no help."""
        return self._array_seconds > max(costs.SECONDS_FOR_PROCESSES, self._core_seconds)

    def results(self, instances: Iterable[Any]) -> Iterator[Result]:
        for chunk in self.chunks(iter(instances)):
            yield from chunk

    def chunks(self, source: Iterator[Any]) -> Iterator[Iterable[Result]]:
        """The results, a chunk at a time. Nothing is read ahead of the chunk last given."""
        if reason := reason_for_arrays(self.context, self.request):
            for result in self._arrays.results(source, self.request):
                timing.note(reason)
                yield [result]
            return
        size = 1
        while True:
            chunk, fault = batch.read_ahead(source, size)
            self._work, array_seconds = 0.0, self._array_seconds
            results = self._solve(chunk) if chunk else []
            yield _followed_by(results, fault) if fault else results
            if len(chunk) < size:
                return
            # The array evaluator gains from long chunks, and threads from starting less often.
            is_cheap = self.context.trained is None and self._array_seconds == array_seconds
            most = costs.CHEAP_INSTANCES if is_cheap and self.threads == 1 else self.batch_size
            # One instance says little about the others.
            most = min(most, self.batch_size, 32 * size * self.threads)
            size = max(1, int(min(most, self.threads * size / max(self._work, 1e-9))))

    def _solve(self, chunk: Sequence[Any]) -> Iterable[Result]:
        try:
            instances, request = _for_the_core(self.context, chunk, self.request)
        except CCMError as error:
            if len(chunk) == 1:
                return [batch.failed(chunk[0], error)]
            middle = len(chunk) // 2
            return [*self._solve(chunk[:middle]), *self._solve(chunk[middle:])]
        engine, began = engine_of(self.context).native, time.perf_counter()
        found: list[Any] = []
        assert engine
        with timing.stage("core"):
            while len(found) < len(instances):
                rest = tuple(instances[len(found) :])
                asked = request.common, request.given, request.seconds, request.options()
                more, work = engine.solve_many(rest, *asked, self.threads)
                found += more
                self._work += work
        self._core_seconds += time.perf_counter() - began
        if Handoff not in map(type, found):
            return found
        return self._finish(instances, request, found)

    def _finish(
        self, instances: Sequence[Instance], request: Request, found: list[Result | Handoff]
    ) -> Iterator[Result]:
        for number, each in enumerate(found):
            try:
                if isinstance(each, Handoff):
                    found[number] = _look_over(self.context, instances[number], request, each)
            except CCMError as error:
                found[number] = batch.failed(instances[number], error)
        rest = [(data, each) for data, each in zip(instances, found) if isinstance(each, Handoff)]
        slow = self._arrays.results((data for data, _ in rest), request, [each for _, each in rest])
        for each in found:
            if isinstance(each, Handoff):
                began, each = time.perf_counter(), next(slow)
                self._array_seconds += time.perf_counter() - began
            yield each


def _followed_by(results: Iterable[Result], fault: Exception) -> Iterator[Result]:
    yield from results
    raise fault
