"""What commands show: text that cannot steer a terminal, faults, warnings and progress."""

from __future__ import annotations

import errno
import functools
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from ccm.errors import CCMError, CCMWarning

CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""What would move the cursor, reorder a line or fail to encode."""

_CLOSED_PIPE = 141


def plain(text: str) -> str:
    """The text with control characters spelt as escapes, except for line breaks and tabs."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "", err: bool = False) -> None:
    """Print a line, made `plain`, on standard output or standard error."""
    stream = sys.stderr if err else sys.stdout
    try:
        stream.write(plain(text) + "\n")
        stream.flush()
    except OSError:
        if not err:
            raise
        _discard(stream)  # There is nowhere left to complain, and the work can go on.


def reopen_closed_streams() -> None:
    """Stand in for a standard stream that the caller closed, so that no file takes its number.

    Messages are dropped. Input and output are opened the wrong way round, so that using them fails.
    """
    wrong_way = {"stdin": os.O_WRONLY, "stdout": os.O_RDONLY, "stderr": os.O_WRONLY}
    for name, flags in wrong_way.items():
        if getattr(sys, name) is None:
            descriptor, mode = os.open(os.devnull, flags), "r" if name == "stdin" else "w"
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, mode, encoding="utf-8"))  # noqa: SIM115


def aligned(rows: Iterable[Sequence[str]]) -> str:
    """Rows of cells as lines, in columns."""
    cells = [[plain(cell).replace("\n", r"\n").replace("\t", r"\t") for cell in r] for r in rows]
    widths = [max(map(_width, column)) for column in zip(*cells)]
    padded = ([cell + " " * (w - _width(cell)) for cell, w in zip(row, widths)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def progress(
    title: str, count: Callable[[], int], wanted: bool = True, note: Callable[[], str] = str
) -> Iterator[None]:
    """Show a bar if standard error is a terminal. Each drawing calls `count` and `note`."""
    if not (wanted and sys.stderr.isatty()):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, ProgressColumn, TimeElapsedColumn

    class CountColumn(ProgressColumn):
        def render(self, task: object) -> str:
            return ", ".join(filter(None, (f"{count():,} done", note())))

    columns = title, BarColumn(), CountColumn(), TimeElapsedColumn()
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        bar.add_task(title, total=None)
        yield


def reporting_faults(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command, with each warning shown once and each fault as a message and exit status 2."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> Any:
        try:
            with _plain_warnings():
                return command(*arguments, **options)
        except BrokenPipeError:
            _drop_stuck_output()
            raise typer.Exit(_CLOSED_PIPE) from None
        except CCMError as error:
            say(f"error: {error}", err=True)
        except OSError as error:
            _drop_stuck_output()
            place = f"{error.filename}: " if error.filename else ""
            is_closed = error.errno == errno.EBADF and not place
            cause = "standard input or output is closed" if is_closed else error.strerror
            say(f"error: {place}{cause or error}", err=True)
        except MemoryError:
            say("error: out of memory", err=True)
        raise typer.Exit(2)

    return run


def _drop_stuck_output() -> None:
    """Discard output that cannot be written, or Python would try again at exit and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        _discard(sys.stdout)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    seen: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"warning: {message}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", CCMWarning)
        warnings.showwarning = show
        yield
