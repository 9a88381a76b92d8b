"""A batch spread over threads, processes or a Dask cluster: in order, in bounded memory."""

from __future__ import annotations

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

from ccm.errors import SolverError
from ccm.ground.context import Context, diverted_warnings
from ccm.inference import batch, timing
from ccm.inference.solving import Stream, reason_for_arrays
from ccm.result import Result

Work = Callable[[list[Any]], list[Result]]
"""Solves a list of instances. It holds the model, so it is sent to each worker once."""

_Reply = tuple[list[Result], list[str]]
"""With ccm's warnings, for the caller to give."""

_work: Work


def on_threads(stream: Stream, work: Work, instances: Iterable[Any]) -> Iterator[Result]:
    """Threads serve while the core settles the instances. Where Python holds the GIL for most of
    the time, as it does for a solver or a trained model's features, processes take over.
    """
    source, context = iter(instances), stream.context
    reason = reason_for_arrays(context, stream.request)
    if multiprocessing.current_process().daemon:  # It may have no children.
        yield from stream.results(source)
        return
    if not reason and context.trained is None:
        for chunk in stream.chunks(source):
            yield from chunk
            if stream.needs_python:
                break
        else:
            return
    for result in _on_processes(context, work, source, stream.threads, stream.batch_size):
        if reason:
            timing.note(reason)
        yield result


def _on_processes(
    context: Context, work: Work, instances: Iterable[Any], jobs: int, size: int
) -> Iterator[Result]:
    # Unlike the standard pool, loky sends lambdas, and does not run the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, initializer=_receive, initargs=(work,))
    try:
        yield from _in_order(context, lambda part: pool.submit(_run, part), instances, jobs, size)
    except BrokenExecutor:
        raise SolverError("a worker process died, perhaps for lack of memory") from None
    finally:
        pool.shutdown(kill_workers=True)


def on_dask(
    context: Context, work: Work, instances: Iterable[Any], client: Any, size: int
) -> Iterator[Result]:
    """The model is a task rather than scattered data, so the scheduler can restore it."""
    from distributed import KilledWorker

    shared = client.submit(_identity, _Opaque(work), pure=False)
    workers = max(1, sum(client.nthreads().values()))

    def submit(part: list[Any]) -> Any:
        return client.submit(_apply, shared, _Opaque(part), pure=False)

    try:
        yield from _in_order(context, submit, instances, workers, size)
    except KilledWorker:
        raise SolverError("Dask's workers keep dying, perhaps for lack of memory") from None


def _in_order(
    context: Context,
    submit: Callable[[list[Any]], Any],
    instances: Iterable[Any],
    workers: int,
    size: int,
) -> Iterator[Result]:
    source, running = iter(instances), deque[Any]()
    # Each part is a small share of the batch so far, so that the workers finish together.
    handed_out, part_size = 0, 1
    while True:
        part, fault = batch.read_ahead(source, part_size)
        if part:
            running.append(submit(part))
        is_last = len(part) < part_size
        while running and (is_last or len(running) > 2 * workers):
            results, heard = running.popleft().result()
            for message in heard:
                context.warn_once(message, message)
            yield from results
        if fault:
            raise fault
        if is_last:
            return
        handed_out += len(part)
        part_size = max(1, min(size, handed_out // (8 * workers)))


class _Opaque:
    """Keeps Dask from searching users' lists and mappings for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _identity(value: _Opaque) -> _Opaque:
    return value


def _apply(work: _Opaque, part: _Opaque) -> _Reply:
    return _reply(work.content, part.content)


def _receive(work: Work) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers.


def _run(part: list[Any]) -> _Reply:
    return _reply(_work, part)


def _reply(work: Work, part: list[Any]) -> _Reply:
    with diverted_warnings() as heard:
        return work(part), heard
