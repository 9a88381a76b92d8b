"""A data file, gzipped or not, as numbered lines, and the records that readers make of them."""

from __future__ import annotations

import gzip
import io
import sys
import zlib
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from ccm.errors import DataError, LimitError

STDIN = "<stdin>"
MOST_CHARACTERS = 250_000_000
"""In one line or one JSON document, which is held whole. A small gzip file can unpack to more."""

Line = tuple[int, str]
"""A line's number, from 1, and its text with the line break."""


@dataclass(slots=True)
class Record:
    """One instance of a file and the line where it starts. It has either `data` or an `error`."""

    path: str
    line: int | None
    data: dict[str, Any] | None = None
    error: DataError | None = None


def numbered_lines(path: str, encoding: str) -> Generator[Line, None, None]:
    """The lines of a file, or of `STDIN`. Bytes that do not decode are left for `check_decoded`."""
    number = 0
    try:
        with ExitStack() as stack:
            read_line = partial(_open(path, encoding, stack).readline, MOST_CHARACTERS + 1)
            for number, text in enumerate(iter(read_line, ""), 1):
                if len(text) > MOST_CHARACTERS:
                    raise _too_long("this line", path, number)
                if number == 1 and "\0" in text:
                    raise _undecodable(path, 1)
                # Concatenated files have a byte order mark on later lines too. There it is kept if
                # a space follows, since it is then a token of a CoNLL file.
                is_marked = text[0] == "\ufeff" and (number == 1 or text[1:2] not in " \t")
                yield number, text[1:] if is_marked else text
    except LookupError:
        raise DataError(f"`{encoding}` is not a known text encoding") from None
    except UnicodeError:
        raise _undecodable(path, None) from None
    except EOFError:
        raise DataError("the gzip file is cut short", path=path, line=number + 1) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"the gzip file is damaged: {error}", path=path) from None
    except OSError as error:
        raise DataError(f"cannot read the file: {error.strerror}", path=path) from None


def require_modest(characters: int, what: str, path: str, line: int | None = None) -> None:
    """Raise if that is too much text to hold."""
    if characters > MOST_CHARACTERS:
        raise _too_long(what, path, line)


def check_decoded(path: str, lines: Iterable[Line]) -> None:
    """Raise at the first line that holds bytes which the encoding could not decode."""
    for number, text in lines:
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise _undecodable(path, number) from None


def _open(path: str, encoding: str, stack: ExitStack) -> io.TextIOWrapper:
    stream: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if isinstance(stream, io.BufferedReader) and stream.peek(2).startswith(b"\x1f\x8b"):
        stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
    # Escaping bad bytes confines the fault to their line.
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    if path == STDIN:
        stack.callback(lambda: text.closed or text.detach())  # leaves standard input open
        return text
    return stack.enter_context(text)


def _too_long(what: str, path: str, line: int | None) -> LimitError:
    message = f"{what} has over {MOST_CHARACTERS:,} characters; write one instance on each line"
    return LimitError(message, path=path, line=line)


def _undecodable(path: str, line: int | None) -> DataError:
    return DataError(
        "the text is not in the expected encoding (UTF-8 by default); "
        "name the file's own, such as `--encoding latin-1` or `--encoding utf-16`",
        path=path,
        line=line,
    )
