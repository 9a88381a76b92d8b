"""The options of a question, and how a language model spells them."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from ccm.data.containers import describe
from ccm.errors import DataError, show

Options = Iterable[Any] | Mapping[Any, str]
"""Labels, or each label's text, as in `{True: "yes", False: "no"}`."""


def spellings(options: Options) -> dict[Any, str]:
    """Each label's text. A label that is no string is spelt as in JSON."""
    if isinstance(options, str | bytes) or not isinstance(options, Iterable):
        raise DataError(f"the options must be a list of labels, not {describe(options)}")
    labels: dict[str, Any] = {}
    for option in options:
        label = plain(option)
        if not isinstance(label, str | int | float | None):
            raise DataError(f"an option must be a string, number or Boolean, not {describe(label)}")
        text = options[option] if isinstance(options, Mapping) else spelt(label)
        if not isinstance(text, str) or not text.strip():
            raise DataError(f"the option {show(label)} needs some text, not {describe(text)}")
        if text in labels:
            raise DataError(f"two options are spelt {show(text)}")
        labels[text] = label
    if not labels:
        raise DataError("there are no options")
    return {label: text for text, label in labels.items()}


def plain(label: Any) -> Any:
    """The value of an enum's member or of a NumPy scalar."""
    if isinstance(label, enum.Enum):
        return label.value
    return label.item() if isinstance(label, np.generic) else label


def spelt(label: Any) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def shared_length(*sequences: Sequence[Any]) -> int:
    """Of the start that they have in common."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*sequences)))


class Reader:
    """Finds the options in a reply's UTF-8 bytes, which may stop in the middle of a character.

    A reply gives the longest option that it starts with, as whole words. In prose, quotes and
    emphasis before it are skipped, and case counts only where it tells two options apart.
    """

    def __init__(self, spelt: Iterable[tuple[Any, str]], is_prose: bool = True) -> None:
        pairs = list(spelt)
        self._skipped = b" \t\r\n"
        self._folds = False
        if is_prose:
            firsts = {text.strip()[0] for _, text in pairs}
            self._skipped += "".join(set("\"'`*") - firsts).encode()
            self._folds = len({text.strip().casefold() for _, text in pairs}) == len(pairs)
        self._texts = {self._normal(text.strip().encode()): label for label, text in pairs}

    def given(self, reply: bytes) -> list[Any]:
        """The option that a finished reply gives, if any."""
        return [self._texts[text] for text in self._whole(self._normal(reply))]

    def possible(self, start: bytes, is_token: bool = False) -> list[Any]:
        """The options that a reply may give if it starts so.

        With `is_token`, nothing is known of what follows, and a token that completes an option is
        taken to end its word: `no` stands for `no` and `no idea`, and not for `none`.
        """
        start = self._normal(start)
        longer = [text for text in self._texts if text.startswith(start) and text != start]
        if is_token and start in self._texts:
            longer = [text for text in longer if _is_break(text, len(start))]
        return list(dict.fromkeys(self._texts[text] for text in self._whole(start) + longer))

    def is_blank(self, start: bytes) -> bool:
        return not self._normal(start)

    def _whole(self, reply: bytes) -> list[bytes]:
        found = [t for t in self._texts if reply.startswith(t) and _is_break(reply, len(t))]
        return [max(found, key=len)] if found else []

    def _normal(self, text: bytes) -> bytes:
        text = text.lstrip(self._skipped)
        if not self._folds:
            return text
        return text.decode(errors="surrogateescape").casefold().encode(errors="surrogateescape")


def _is_break(text: bytes, at: int) -> bool:
    """Whether this place is not inside a word or a number."""
    before, after = text[:at].decode(errors="ignore"), text[at:].decode(errors="ignore")
    if before[-1:].isdigit() and re.match(r"\.\d*[1-9]", after):
        return False
    return not re.fullmatch(r"\w\w", before[-1:] + after[:1])
