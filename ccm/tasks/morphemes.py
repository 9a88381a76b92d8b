"""Segmented words as instances of the ready model `morphemes`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from ccm.data.files import ENCODING
from ccm.data.text import decoded_lines
from ccm.errors import DataError

__all__ = ["read"]


def read(path: str | os.PathLike[str], encoding: str = ENCODING) -> Iterator[dict[str, Any]]:
    """The words that their morphemes spell exactly. A word alone on its line has no gold `tag`.

    A line is SIGMORPHON's `undo<tab>un @@do`, or Morpho Challenge's `undo:un-do`, of whose
    alternatives the first counts.
    """
    for number, text in decoded_lines(path, encoding):
        if "\t" in text.strip():
            word, written, *_ = text.rstrip("\n").split("\t")
            pieces = written.split(" @@")
        elif ":" in text:
            word, _, ways = text.partition(":")
            pieces = "".join(ways.split()[:1]).split("-")
        elif len(text.split()) > 1:
            message = "expected `undo:un-do`, or `undo` and `un @@do` with a tab between"
            raise DataError(message, path=os.fspath(path), line=number)
        else:
            yield from ({"letter": list(alone)} for alone in text.split())
            continue
        if word and "".join(pieces) == word:
            tags = ["I" if k else "B" for piece in pieces for k in range(len(piece))]
            yield {"letter": list(word), "tag": tags}
