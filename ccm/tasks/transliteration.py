"""Pairs of names as instances of the ready model `transliteration`, from Merhav and Ash's lists."""

from __future__ import annotations

import os
import random
from collections.abc import Sequence
from typing import Any

from ccm.data.files import ENCODING
from ccm.data.text import decoded_lines
from ccm.errors import DataError

__all__ = ["examples", "instance", "read"]

# One Latin letter for each Russian or Hebrew letter that has an obvious one.
_SOUNDS = dict(zip("абвгдезийклмнопрстуфхцыэ", "abvgdeziiklmnoprstufhcye")) | dict(
    zip("אבגדהוזחטיכךלמםנןספףקרשת", "abgdhvzhtikklmmnnspfkrst")
)


def read(path: str | os.PathLike[str], encoding: str = ENCODING) -> list[tuple[str, str]]:
    """Each name and its transliteration, whose letters may have spaces between; no name twice."""
    sources = {}
    for number, text in decoded_lines(path, encoding):
        source, target, *_ = [*text.rstrip("\n").split("\t"), ""]
        if source.strip() and target.strip():
            sources[target.replace(" ", "")] = source
        elif text.strip():
            message = "expected a name and its transliteration, with a tab between"
            raise DataError(message, path=os.fspath(path), line=number)
    return list({source: target for target, source in sources.items()}.items())


def instance(source: str, target: str) -> dict[str, Any]:
    """The model's data, with a rough spelling of Russian and Hebrew letters."""
    sound = [_SOUNDS.get(letter, "") for letter in target]
    return {"source": list(source), "target": list(target), "sound": sound}


def examples(
    pairs: Sequence[tuple[str, str]], draw: random.Random | None = None
) -> list[dict[str, Any]]:
    """Each true pair, followed by two false ones in which its name has another's target."""
    draw, size, found = draw or random.Random(0), len(pairs), []
    for k, (source, target) in enumerate(pairs):
        found.append(instance(source, target) | {"positive": True})
        for _ in range(2 * (size > 1)):
            other = pairs[(k + draw.randrange(1, size)) % size][1]
            found.append(instance(source, other) | {"positive": False})
    return found
