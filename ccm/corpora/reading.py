"""Which reader takes a model's data: one for a published corpus, or one of the usual ones."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ccm.corpora.parts import NAMES, Corpus, NoPart
from ccm.corpora.recipes import Recipe
from ccm.data import files
from ccm.data.files import Reading
from ccm.data.formats import parquet
from ccm.data.text import Record, suffix_of
from ccm.errors import DataError, escaped, suggestion

_HEAD, _SAMPLES = 50, 8
"""A format is told from so many lines of so many files."""
_USUAL_START = re.compile(r'\[?\s*\{\s*"|PAR1\Z')
_USUAL_SUFFIXES = (*files.JSON_SUFFIXES, ".csv", ".tsv", ".parquet", ".spacy", ".conllu")
_PROPOSITIONS = r"(?m)^1\t([^\t\n]*\t){9}"


class Format(NamedTuple):
    """How a corpus's file differs from one that holds a model's instances as they are."""

    mark: str = ""
    """A pattern that its first lines have."""
    is_text: bool = True
    """Whether any file is taken for one that is no JSON, and has none of the usual suffixes."""


CORPUS_READERS = {
    "brackets": Format(r"(?m)^1\t([^\t\n]*\t){8}", is_text=False),
    "cmudict": Format(),
    "compression": Format(r'"summaries"\s*:', is_text=False),
    "conll04": Format(r'(?s)\A(?!.*"(ent|first)"\s*:).*"(tags|entities)"\s*:'),
    "cora": Format(),
    "entailment": Format(r"\AQuality\t", is_text=False),
    "facts": Format(_PROPOSITIONS, is_text=False),
    "geoquery": Format(r"\A[^\n]*\bNL\b", is_text=False),
    "hansards": Format(),
    "litbank": Format(),
    "mentions": Format(r"\A#begin document", is_text=False),
    "morphemes": Format(r"\t[^\n]* @@"),
    "mrpc": Format(r"\AQuality\t"),
    "opener": Format(r'(?s)\A(?!.*"word"\s*:).*"(opinions|sent_id)"\s*:', is_text=False),
    "parallel": Format(r"\A(?!source\t|target\t)[^\n{]+\t"),
    "prepositions": Format(_PROPOSITIONS, is_text=False),
    "propositions": Format(_PROPOSITIONS),
    "reuters": Format(),
    "timeml": Format(),
    "topics": Format(is_text=False),
    "transliteration": Format(r"\A\S+\t\S( \S)+\t\d"),
}
"""Each has a function of its name in `readers.py`, which is imported when it is first used."""
READERS = (*files.READERS, *CORPUS_READERS)


def checked(reader: str | None) -> str | None:
    """The name in lower case."""
    if reader is not None and str(reader).lower() not in READERS:
        hint = suggestion(str(reader), READERS) or f"; the readers are {', '.join(READERS)}"
        raise DataError(f"there is no reader `{escaped(str(reader))}`{hint}")
    return reader and reader.lower()


def corpus_reader(
    corpus: Corpus, reader: str | None, recipe: Recipe, reading: Reading
) -> str | None:
    """The one that was named, or the recipe's unless the file has a usual format."""
    if reader is not None or reading.columns is not None:
        return reader if reader in CORPUS_READERS else None
    if (own := checked(recipe.reader or None)) not in CORPUS_READERS or own is None:
        return None
    if corpus.is_file and not os.path.isfile(corpus.name):  # A pipe can be read only once.
        return None
    (mark, is_text), found = CORPUS_READERS[own], corpus.files("*")
    named = [each[0] for each in corpus.by_part(found, NAMES).values()]
    heads = {path: _head(path, reading) for path in {*named, *found[:_SAMPLES]}}
    if mark and any(re.search(mark, head) for head in heads.values()):
        return own
    are_usual = all(
        suffix_of(path.name) in _USUAL_SUFFIXES or _USUAL_START.match(heads[path])
        for path in named or heads
    )
    return own if not are_usual and (is_text or not corpus.is_file) else None


def _head(path: Path, reading: Reading) -> str:
    """The first lines. What keeps them from being read is left for the reader to report."""
    with suppress(DataError), reading.open(path) as file:
        if file.starts_with(parquet.MAGIC):
            return parquet.MAGIC.decode()
        return "".join(text[:100_000] for _, text in islice(file.preview(), _HEAD)).lstrip()
    return ""


def records(
    corpus: Corpus, reader: str | None, recipe: Recipe, reading: Reading
) -> Iterator[Record]:
    """The records of the corpus's part. A whole file in a usual format is read as they are used."""
    if own := corpus_reader(corpus, reader, recipe, reading):
        if reading.columns is not None:
            raise DataError(f"`columns` does not apply to the reader `{own}`")
        found = getattr(import_module(f"{__package__}.readers"), own)(corpus)
        common = {k: v for k, v in recipe.common.items() if k not in reading.names.known}
        path = corpus.name
        listed = [Record(path, None, common | reading.names.applied(each)) for each in found]
        reading.names.warn_of_unused(path)
        return iter(listed)
    if reader is None and reading.columns is None and recipe.reader.lower() in files.READERS:
        reader = recipe.reader
    reading = replace(reading, reader=reader)

    def read(path: Path | str) -> Iterator[Record]:
        return files.records(path, _with_columns(path, reading, recipe))

    if corpus.is_file and corpus.part == "all":
        return read(corpus.name)
    return iter(corpus.gather(read))


def _with_columns(path: Path | str, reading: Reading, recipe: Recipe) -> Reading:
    """The recipe's columns, for a file that shows no format of its own."""
    if not recipe.columns or reading.columns is not None or not os.path.isfile(path):
        return reading
    if (reading.reader or "conll").lower() != "conll":
        return reading
    with reading.open(path) as file:
        with suppress(DataError):
            if files.reader_for(file, replace(reading, reader=None)):
                return reading
        rows = (text.split() for _, text in islice(file.preview(), _HEAD))
        width = next((len(row) for row in rows if row and row[0][0] not in "#-"), 0)
    fitting = (each for each in recipe.columns if each.count(",") + 1 == width)
    return replace(reading, columns=next(fitting, None))


def development(
    corpus: Corpus, reader: str | None, recipe: Recipe, reading: Reading, first: int | None
) -> list[dict[str, Any]] | None:
    """The development part that goes with a training part, if the corpus has one."""
    if corpus.part != "train":
        return None
    try:
        found = records(replace(corpus, part="dev", used=[]), reader, recipe, reading)
        return list(islice(files.instances(found), first))
    except NoPart:
        return None
