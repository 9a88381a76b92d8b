"""Data and feedback for the ready model `geoquery`."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ccm import DataError, Result
from ccm.data.text import decoded_lines
from ccm.tasks._geobase import NAMES, Geobase

__all__ = ["Geography"]

_SITES = "city river lake mountain place"
_THINGS = f"state {_SITES}"

_LEXICON = {
    # function: the types that it takes, those that it gives, and how the words for it begin.
    # Each is in a training question whose parse has that function, as `unattested` checks.
    "state": ("state everything", "state", "state"),
    "city": ("city everything", "city", "cit town"),
    "river": ("river everything", "river", "river"),
    "lake": ("lake everything", "lake", "lake"),
    "mountain": ("mountain everything", "mountain", "mountain"),
    "place": ("place everything", "place", "point spot elevation peak"),
    "capital": ("city everything", "city", "capital"),
    "major": ("city river lake", "city river lake", "major big$"),
    "population_1": ("state city country", "number", "popul people citizen inhabitant"),
    "area_1": ("state lake country", "number", "area square"),
    "density_1": ("state country", "number", "dens"),
    "elevation_1": ("place mountain", "number", "elevation height high$"),
    "len": ("river", "number", "length long$"),
    "size": ("state city country", "number", "size big$ large$"),
    "largest": ("state city river lake", "state city river lake", "largest biggest"),
    "smallest": ("state city river lake", "state city river lake", "smallest"),
    "highest": ("place mountain", "place mountain", "highest tallest"),
    "lowest": ("place mountain", "place mountain", "lowest"),
    "longest": ("river", "river", "longest"),
    "shortest": ("river", "river", "shortest"),
    "largest_one": ("number", _THINGS, "largest highest greatest most"),
    "smallest_one": ("number", _THINGS, "smallest lowest least sparsest"),
    "most": ("state river", "state river", "most"),
    "fewest": ("state river", "state river", "least"),
    "count": (_THINGS, "number", "many number"),
    "sum": ("number", "number", "total combined"),
}
_RELATIONS = {
    # No word is listed for these. They may follow a noun of a type that they give.
    "loc_1": (_SITES, "state"),
    "loc_2": ("state country", _THINGS),
    "traverse_1": ("river", "state"),
    "next_to_2": ("state", "state"),
}
_BEFORE, _AT, _AFTER = range(3)
_COUNTRY = "us", "usa", "united states", "america", "country"


class _Sense(NamedTuple):
    rank: tuple[int, int]
    """A word, and a place beside it. An argument ranks after its function."""
    at: int
    covers: int
    symbol: str
    name: str
    takes: str
    gives: str


class Geography:
    """Questions and answers about the facts in a file such as `geobase.pl`.

    A parse is a chain of functions, so it cannot use `exclude` or `intersection`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._base = Geobase(path)
        self._names = {(alias, "countryid"): "usa" for alias in _COUNTRY}
        for function, kinds in NAMES.items():
            names = {entity.name for entity in self._base.entities if entity.kind in kinds}
            self._names |= {(" ".join(_words(name)), function): name for name in names}

    def instance(self, question: str) -> dict[str, Any]:
        """The model's data: the question's words, and what a small lexicon says they may mean."""
        words = _words(question)
        answer = _Sense((-1, _AT), -1, 0, "answer", "", f"{_THINGS} country number", "everything")
        senses = [*_functions(words)]
        nouns = [sense for sense in senses if "everything" in sense.takes]
        senses += [*_raised(senses, nouns), *_relations(nouns), *self._constants(words)]
        senses = sorted({answer, *senses})
        return {
            "word": words,
            "symbol": [sense.symbol for sense in senses],
            "name": [sense.name for sense in senses],
            "at": [sense.at for sense in senses],
            "covers": [sense.covers for sense in senses],
            "Takes": [[k, t] for k, sense in enumerate(senses) for t in sense.takes.split()],
            "Gives": [[k, t] for k, sense in enumerate(senses) for t in sense.gives.split()],
        }

    def read(
        self, path: str | os.PathLike[str], encoding: str = "utf-8"
    ) -> Iterator[dict[str, Any]]:
        """The questions in a CSV file's column `NL`. A parse in `MR` only gives the `answer`."""
        rows = csv.DictReader(text for _, text in decoded_lines(path, encoding))
        try:
            for row in rows:
                if not row.get("NL"):
                    raise DataError("expected a question in the column `NL`")
                found = {"id": row["ID"]} if row.get("ID") else {}
                # A few of the corpus's parses have a closing parenthesis too many or too few.
                if query := (row.get("MR") or "").strip().rstrip(")"):
                    query += ")" * (query.count("(") - query.count(")"))
                yield (
                    found
                    | self.instance(row["NL"])
                    | ({"answer": self.execute(query)} if query else {})
                )
        except (DataError, csv.Error) as error:
            if getattr(error, "path", None):
                raise
            raise DataError(str(error), path=os.fspath(path), line=rows.line_num) from None

    @staticmethod
    def query(instance: Mapping[str, Any], result: Result) -> str:
        """The parse in FunQL."""
        chain, takes = [0], result["takes"]
        while argument := takes[chain[-1]].index(True):
            chain.append(argument)
        opening = "".join(f"{instance['symbol'][sense]}(" for sense in chain)
        return opening + (instance["name"][chain[-1]] or "all") + ")" * len(chain)

    def execute(self, query: str) -> list[Any]:
        """The names or numbers that answer a FunQL query, sorted."""
        return self._base.execute(query)

    def feedback(self, instance: Mapping[str, Any], result: Result) -> bool:
        """Whether executing the parse gives the instance's `answer`, a list in any order."""
        if not isinstance(answer := instance.get("answer"), list):
            raise DataError("a question needs its `answer`, a list of names or numbers")
        if result.objective is None:
            return False
        try:
            return set(self.execute(self.query(instance, result))) == set(answer)
        except (ValueError, DataError):  # Without the constraints, the arcs need not be a query.
            return False

    def _constants(self, words: list[str]) -> Iterator[_Sense]:
        for first in range(len(words)):
            for last in range(first, len(words)):
                phrase = " ".join(words[first : last + 1])
                for function, kinds in NAMES.items():
                    if name := self._names.get((phrase, function)):
                        place = (first, _AT), first, last - first + 1
                        yield _Sense(*place, function, name, "everything", " ".join(kinds))


def unattested(parsed: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The lexicon's functions and words that no pair of a question and its FunQL has together."""
    pairs = [(" ".join(_words(text)), re.findall(r"(\w+)\(", query)) for text, query in parsed]
    entries = [(function, word) for function, own in _LEXICON.items() for word in own[2].split()]
    entries += [("countryid", f"{alias}$") for alias in _COUNTRY]
    return [
        (function, word)
        for function, word in entries
        if not any(
            function in functions and re.search(rf"\b{word}".replace("$", r"\b"), text)
            for text, functions in pairs
        )
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _functions(words: list[str]) -> Iterator[_Sense]:
    for position, word in enumerate(words):
        for function, (takes, gives, beginnings) in _LEXICON.items():
            if re.match(beginnings.replace(" ", "|"), word):
                yield _Sense((position, _AT), position, 1, function, "", takes, gives)


def _raised(senses: list[_Sense], nouns: list[_Sense]) -> Iterator[_Sense]:
    """In "the state with the largest area", `largest` and `area` apply to the noun before them."""
    for sense in senses:
        for noun in nouns:
            if sense not in nouns and noun.at < sense.at and sense.symbol not in ("major", "count"):
                yield sense._replace(rank=(noun.at, _BEFORE))


def _relations(nouns: list[_Sense]) -> Iterator[_Sense]:
    # Without a noun, as in "where is dallas", a relation stands right under `answer`.
    for at, kind in [(noun.at, noun.gives) for noun in nouns] or [(-1, "state")]:
        for function, (takes, gives) in _RELATIONS.items():
            if kind in gives.split():
                taken = "country" if (function, kind) == ("loc_2", "state") else takes
                yield _Sense((at, _AFTER), at, 0, function, "", taken, kind)
