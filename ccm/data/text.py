"""A data file, gzipped or not, as numbered lines, and the records that readers make of them."""

from __future__ import annotations

import errno
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import IO, Any

from ccm.errors import DataError, LimitError
from ccm.limits import Limits

STDIN = "<stdin>"

Source = str | os.PathLike[str] | IO[Any]
"""A path, `-` for standard input, or an open stream of text or bytes."""
Line = tuple[int, str]
"""A line's number, from 1, and its text with the line break."""


@dataclass(slots=True)
class Record:
    """One instance of a file and the line where it starts. It has either `data` or an `error`."""

    path: str
    line: int | None
    data: dict[str, Any] | None = None
    error: DataError | None = None


class File:
    """Opened when it is first read, and read once. `close` leaves the caller's stream open."""

    def __init__(self, source: Source, encoding: str, limit: int = Limits.max_line) -> None:
        self.encoding, self.limit = encoding, limit
        self._source: Any = source
        if source == "-":
            self.path, self._source = STDIN, getattr(sys.stdin, "buffer", sys.stdin)
        elif isinstance(source, str | os.PathLike):
            self.path = self._source = os.fspath(source)
        elif hasattr(source, "readline"):
            name = getattr(source, "name", None)
            self.path = name if isinstance(name, str) and name else "<stream>"
        else:
            raise DataError(f"expected a path or an open file, not a {type(source).__name__}")
        self._stack = ExitStack()
        self._seen: list[Line] = []
        self._unseen = self._numbered()
        self._count = 0

    def close(self) -> None:
        self._stack.close()

    def lines(self) -> Iterator[Line]:
        """Bytes that do not decode are left for `check_decoded`."""
        return chain(self._seen, self._unseen)

    def preview(self) -> Iterator[Line]:
        """The first lines, which `lines` will give again."""
        yield from self._seen.copy()
        for line in self._unseen:
            self._seen.append(line)
            yield line

    def text(self, what: str) -> str:
        """All of it, which a message would call `what`."""
        return joined(self.path, self.lines(), what, self.limit)

    def starts_with(self, magic: bytes) -> bool:
        with self._naming_faults():
            return hasattr(self._stream, "peek") and self._stream.peek(1).startswith(magic)

    def content(self) -> bytes:
        """All of a file that is no text."""
        with self._naming_faults():
            if not hasattr(self._stream, "peek"):
                raise DataError('this format is no text; open the file with "rb"', path=self.path)
            return self._stream.read()

    @cached_property
    def _stream(self) -> Any:
        """One of bytes can `peek`, and one of text cannot."""
        stream = self._source
        if isinstance(stream, str):
            stream = self._stack.enter_context(open(stream, "rb"))  # noqa: SIM115
        elif stream is None or stream.closed:
            raise DataError("cannot read the stream: it is closed", path=self.path)
        elif isinstance(stream.read(0), str):
            return stream
        elif not hasattr(stream, "peek"):
            stream = self._borrowing(io.BufferedReader(stream))
        if stream.peek(1).startswith(b"\x1f\x8b"):
            return self._stack.enter_context(gzip.GzipFile(fileobj=stream))
        return stream

    def _borrowing(self, wrapper: Any) -> Any:
        self._stack.callback(lambda: wrapper.closed or wrapper.detach())
        return wrapper

    def _numbered(self) -> Iterator[Line]:
        with self._naming_faults():
            stream = self._stream
            if is_binary := hasattr(stream, "peek"):
                # Escaping bad bytes confines the fault to their line.
                stream = self._borrowing(io.TextIOWrapper(stream, self.encoding, "surrogateescape"))
            limit = self.limit
            read_line = partial(stream.readline, min(limit + 1, sys.maxsize))
            for number, text in enumerate(iter(read_line, ""), 1):
                if len(text) > limit:
                    raise _too_long("this line", limit, self.path, number)
                if number == 1:
                    if "\0" in text:
                        raise _undecodable(self.path, 1)
                    text = text.removeprefix("\ufeff") or "\n"
                self._count = number
                yield number, text if is_binary else text.replace("\r\n", "\n")

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        path = self.path
        try:
            yield
        except LookupError:
            raise DataError(f"`{self.encoding}` is not a known text encoding") from None
        except UnicodeError:
            raise _undecodable(path, None) from None
        except EOFError:
            raise DataError("the gzip file is cut short", path=path, line=self._count + 1) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"the gzip file is damaged: {error}", path=path) from None
        except io.UnsupportedOperation:
            raise DataError("the stream is not open for reading", path=path) from None
        except (OSError, ValueError) as error:
            is_closed = getattr(error, "errno", None) == errno.EBADF
            cause = "it is closed" if is_closed else getattr(error, "strerror", None) or error
            raise DataError(f"cannot read the file: {cause}", path=path) from None


def suffix_of(path: str) -> str:
    """Such as `.csv` for `A.CSV.gz`."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def numbered_lines(path: str, encoding: str) -> Iterator[Line]:
    """The lines of the file at that path."""
    with closing(File(path, encoding)) as file:
        yield from file.lines()


def decoded_lines(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> Iterator[Line]:
    """The same, up to the first line that the encoding does not fit, which is an error."""
    for line in numbered_lines(os.fspath(path), encoding):
        check_decoded(os.fspath(path), [line])
        yield line


def joined(path: str, lines: Iterable[Line], what: str, limit: int) -> str:
    """The lines as one text, unless that is too much to hold."""
    whole = io.StringIO(newline="")
    for number, text in lines:
        check_decoded(path, [(number, text)])
        whole.write(text)
        if whole.tell() > limit:
            raise _too_long(what, limit, path, None)
    return whole.getvalue()


def check_decoded(path: str, lines: Iterable[Line]) -> None:
    """Raise at the first line that holds bytes which the encoding could not decode."""
    for number, text in lines:
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise _undecodable(path, number) from None


def _too_long(what: str, limit: int, path: str, line: int | None) -> LimitError:
    return LimitError(
        f"{what} has more characters than the limit max_line = {limit:,}; raise that, as in "
        "`--limit max_line=1e9`, or write JSON Lines with one instance on each line",
        path=path,
        line=line,
    )


def _undecodable(path: str, line: int | None) -> DataError:
    return DataError(
        "the text is not in the expected encoding (UTF-8 by default); "
        "name the file's own, such as `--encoding latin-1` or `--encoding utf-16`",
        path=path,
        line=line,
    )
