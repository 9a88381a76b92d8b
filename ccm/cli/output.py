"""Where `ccm solve` sends its results, and in which form."""

from __future__ import annotations

import gzip
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ccm.cli import table_output
from ccm.cli.json_lines import json_line
from ccm.data.files import JSON_SUFFIXES
from ccm.data.formats import conll
from ccm.data.formats.rows import TableRecord
from ccm.data.text import Record, suffix_of
from ccm.errors import CCMError
from ccm.language.check.program import Expr, Input, Program, Set, Var
from ccm.model import Model, context_of
from ccm.render.writing import atomic, check_writable, is_special, naming_faults
from ccm.result import Result

Format = Callable[[Record, Result], bytes]

_SECONDS_BETWEEN_FLUSHES = 0.02


def is_file(output: str | None) -> bool:
    """Whether the output is a file that gets replaced, and not a stream."""
    return output is not None and output != "-" and not is_special(output)


def wants_table(output: str | None, first: Record, rows: str | None) -> bool:
    """A table is written if it is asked for, and to a stream for input that is one."""
    suffix = suffix_of(output or "")
    if rows is not None:
        return suffix not in JSON_SUFFIXES
    if suffix in table_output.SUFFIXES:  # A column file is written back whole, also as `.tsv`.
        return suffix != ".tsv" or not isinstance(first, conll.SentenceRecord)
    return output == "-" and isinstance(first, TableRecord)


def wants_conll(output: str | None, first: Record) -> bool:
    """CoNLL is written back as CoNLL, unless the output is named as JSON."""
    if output is None or suffix_of(output) in JSON_SUFFIXES:
        return False
    return isinstance(first, conll.SentenceRecord)


def as_json(record: Record, result: Result) -> bytes:
    """The result as a line of JSON."""
    return json_line(result.to_dict())


def as_conll(model: Model, first: Record) -> Format:
    """Sentences with a column for each variable over the tokens, which is `_` without an answer."""
    assert isinstance(first, conll.SentenceRecord)
    names = _over_tokens(
        context_of(model).program, {column.name for column in first.layout.columns}
    )
    if not names:
        raise CCMError("no variable has a value for each token to write as CoNLL; add `--json`")

    def write(record: Record, result: Result) -> bytes:
        size = (record.data or {}).get("n")
        values = {name: result.values.get(name) for name in names}
        fitting = {name: v for name, v in values.items() if v is None or len(v) == size}
        return conll.write(record, fitting).encode(errors="surrogateescape")

    return write


def _over_tokens(program: Program, columns: set[str]) -> list[str]:
    """The variables that are indexed as a column is, or by a set that follows from `n`."""
    indexes = {
        name: declared.index.binders[0].set
        for name, declared in program.declarations.items()
        if isinstance(declared, Input | Var) and len(declared.index.binders) == 1
    }
    tokens = {indexes[name].span.text for name in columns & indexes.keys()}
    names = [variable.name for variable in program.variables if variable.name in indexes]
    return [name for name in names if indexes[name].span.text in tokens or _reads_n(indexes[name])]


def _reads_n(expr: Expr) -> bool:
    definitions = [used.definition for used in expr.uses if isinstance(used, Set)]
    is_direct = any(isinstance(used, Input) and used.name == "n" for used in expr.uses)
    return is_direct or any(map(_reads_n, filter(None, definitions)))


@contextmanager
def sink(output: str | None) -> Iterator[IO[bytes]]:
    """A stream for the output. A file is written, and gzipped if so named, only on success."""
    if output is None or output == "-":
        yield sys.stdout.buffer
    elif is_special(output):
        with naming_faults(output), open(output, "wb") as stream:
            yield stream
    else:
        check_writable(output)
        # The temporary file has no name, so not even a killed run leaves it behind.
        folder = Path(output).resolve().parent
        with naming_faults(output), tempfile.TemporaryFile(dir=folder) as spool:
            yield spool
            spool.seek(0)
            opener = gzip.open if output.lower().endswith(".gz") else open
            with atomic(output) as draft, opener(draft, "wb") as file:
                shutil.copyfileobj(spool, file)


@contextmanager
def flushing(stream: IO[bytes]) -> Iterator[None]:
    """Flush the stream now and then from another thread, and once more when the block ends.

    A flush for each line would cost as much as solving. This way a finished result still leaves
    the buffer promptly while the main thread waits for input or for a hard instance.
    """
    ended = threading.Event()

    def flush_regularly() -> None:
        with suppress(OSError):  # The main thread meets the same fault when it next flushes.
            while not ended.wait(_SECONDS_BETWEEN_FLUSHES):
                stream.flush()

    thread = threading.Thread(target=flush_regularly, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        stream.flush()
