"""Python sees Ctrl-C only between its own instructions, so a long solve runs in a thread."""

from __future__ import annotations

import importlib
import math
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from ccm.clock import OutOfTime

T = TypeVar("T")

_INTERVAL = 0.02
_GRACE = 0.05
"""Some phases of a solver heed neither its time limit nor a request to stop. It is then left to
end in its thread, so many seconds after the limit or the request.
"""


def stoppable(
    run: Callable[[], T],
    cancel: Callable[[], object],
    seconds: float = math.inf,
    must_stop: Callable[[], bool] | None = None,
) -> T:
    """`run()`, which has its own limit of `seconds`; or else `OutOfTime` is raised.

    `cancel()` asks it to return, and is called if the wait is interrupted, or once `must_stop()`.
    """
    running: Future[T] = Future()
    deadline = time.monotonic() + seconds + _GRACE

    def work() -> None:
        if running.set_running_or_notify_cancel():
            try:
                running.set_result(run())
            except BaseException as error:
                running.set_exception(error)

    def insist() -> None:
        # A solver that has not quite started misses the first request.
        while not wait([running], _INTERVAL).done:
            cancel()

    try:
        # Ctrl-C may come while the thread starts, so its future must exist before it does.
        Thread(target=work).start()
        while not wait([running], _INTERVAL).done:
            if time.monotonic() > deadline or (must_stop and must_stop()):
                raise OutOfTime
        return running.result()
    finally:
        if not running.cancel() and not running.done():
            cancel()
            Thread(target=insist).start()
            wait([running], _GRACE)


def load(module: str) -> Any:
    """Import a solver. Ctrl-C in the middle of that would spoil it for the rest of the process."""
    if module in sys.modules:
        return importlib.import_module(module)
    return stoppable(lambda: importlib.import_module(module), lambda: None)
