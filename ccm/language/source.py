"""Model text, and places in it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_STRING_OR_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|#.*""")


@dataclass(frozen=True)
class Source:
    """The text of one model file; `path` is None for text that came from no file."""

    text: str = field(repr=False)
    path: str | None = None

    @staticmethod
    def of(text: str) -> Source:
        """Text that a caller read, which may still have its byte order mark and CRLF."""
        return Source(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@dataclass(frozen=True)
class Span:
    """The characters from `start` up to `end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        """The spanned text on one line, without comments."""
        code = _STRING_OR_COMMENT.sub(r"\1", self.source.text[self.start : self.end])
        return " ".join(filter(None, map(str.strip, code.split("\n"))))

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def to(self, other: Span) -> Span:
        return Span(self.source, self.start, other.end)

    def excerpt(self, width: int = 100) -> str:
        """The first spanned line, with carets under the span."""
        line = self.source.text.split("\n")[self.line - 1]
        skipped = max(0, self.column - 1 - width)
        line, offset = line[skipped : skipped + 2 * width], self.column - 1 - skipped
        indent = len(line[:offset].expandtabs(4))
        carets = "^" * max(1, min(self.end - self.start, len(line.rstrip()) - offset))
        gutter = " " * len(str(self.line))
        return f"  {self.line} | {line.expandtabs(4)}\n  {gutter} | {' ' * indent}{carets}"
