"""Documents as instances of the ready model `multi_label`, from Reuters-21578 as NLTK has it."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ccm.data.text import decoded_lines
from ccm.errors import DataError
from ccm.tasks._archives import archived

__all__ = ["examples", "read"]

_Documents = list[tuple[list[str], list[str]]]
_TOPICS, _RARE = 10, 5


def read(folder: str | os.PathLike[str]) -> tuple[_Documents, _Documents]:
    """The words and topics of each training document, and of each test document.

    `cats.txt` has lines such as `test/14826 trade`. The texts are under the folder, or in a tar
    archive there.
    """
    root = Path(folder)
    listing = next(root.glob("cats.txt*"), root / "cats.txt")
    rows = (text.split() for _, text in decoded_lines(listing))
    topics = {name: rest for name, *rest in filter(None, rows)}
    texts = dict(each for path in sorted(root.glob("*.tar*")) for each in archived(path))
    for path in () if texts else sorted(filter(Path.is_file, root.glob("*/*"))):
        texts[path.relative_to(root).as_posix()] = path.read_bytes()
    if missing := topics.keys() - texts.keys():
        raise DataError(f"the corpus lacks the document `{min(missing)}`", path=str(listing))
    parts: tuple[_Documents, _Documents] = [], []
    for name, content in texts.items():
        if name in topics:
            words = re.findall("[a-z]+", content.decode("latin-1").lower())
            parts[name.startswith("test")].append((words, topics[name]))
    return parts


def examples(train: _Documents, test: _Documents) -> list[list[dict[str, Any]]]:
    """For both parts, the documents that have one of training's ten most frequent topics.

    A document is the set of its words, less stop words and those that training has five times or
    fewer.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    topics = sorted(t for t, _ in Counter(t for _, own in train for t in own).most_common(_TOPICS))
    counts = Counter(word for words, _ in train for word in words)
    vocabulary = {word for word, count in counts.items() if count > _RARE} - ENGLISH_STOP_WORDS
    return [
        [
            {"Topics": topics, "word": sorted(vocabulary.intersection(words)), "topic": labels}
            for words, own in part
            if any((labels := {t: t in own for t in topics}).values())
        ]
        for part in (train, test)
    ]
