"""Python sees Ctrl-C only between its own instructions, so a long solve runs in a thread."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def stoppable(
    run: Callable[[], T], cancel: Callable[[], object], must_stop: Callable[[], bool] | None = None
) -> T:
    """`run()`. `cancel()` must make it return soon, and is called if the wait for it is
    interrupted, or once `must_stop()`.
    """
    running: Future[T] = Future()

    def work() -> None:
        if running.set_running_or_notify_cancel():
            try:
                running.set_result(run())
            except BaseException as error:
                running.set_exception(error)

    try:
        # Ctrl-C may come while the thread starts, so its future must exist before it does.
        Thread(target=work).start()
        while must_stop and not wait([running], timeout=0.05).done:
            if must_stop():
                cancel()
        return running.result()
    finally:
        running.cancel()
        # A solver that has not quite started misses the first request.
        while not running.done():
            cancel()
            wait([running], timeout=0.05)
