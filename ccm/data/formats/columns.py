"""What the columns of a CoNLL file are called, and how their cells become values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ccm.data.formats import brackets
from ccm.data.formats.names import TITLES, WORDS, folded
from ccm.data.schemes import SCHEMES, convert, is_tag
from ccm.errors import DataError, show, suggestion

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_UNREAD = ("_", "id")
_FORM_AND_LEMMA = (1, 2)


def _passing(test: Callable[[str], object]) -> Callable[[str], str]:
    def check(cell: str) -> str:
        if not test(cell):
            raise ValueError(cell)
        return cell

    return check


_tag = _passing(lambda cell: is_tag(cell) or brackets.is_span_cell(cell))


_TYPES: dict[str, tuple[Callable[[str], object], str]] = {
    "str": (str, "a string"),
    "int": (int, "an integer"),
    "real": (float, "a number"),
    "bool": (lambda cell: _BOOLEANS[cell.lower()], "true, false, 1 or 0"),
    **{scheme.lower(): (_tag, "a span tag such as O, B-PER or I-PER") for scheme in SCHEMES},
    "brackets": (_passing(brackets.is_span_cell), "brackets such as (PER*, * or *)"),
    "coref": (_passing(brackets.is_mention_cell), "brackets such as (1, 1), (2) or -"),
}


@dataclass(frozen=True)
class Column:
    """A column that is read. `type` is in lower case. The position -1 is a row's last cell."""

    name: str
    position: int
    type: str
    nullable: bool
    is_typed: bool = False
    """Whether the user wrote its type."""

    @property
    def is_spelling(self) -> bool:
        """Whether its cells spell spans, and so are read together."""
        return self.type not in ("str", "int", "real", "bool")

    def value(self, cell: str) -> object:
        """What a cell stands for."""
        if self.nullable and cell in ("_", ""):
            return None
        parse, expected = _TYPES[self.type]
        try:
            return parse(cell)
        except (ValueError, KeyError):
            raise DataError(
                f"column {self.position + 1}, `{self.name}`, takes {expected}, not `{show(cell)}`"
            ) from None

    def whole(self, values: list[Any]) -> list[Any]:
        """What the values of a sentence's cells stand for together."""
        if self.type == "coref":
            return brackets.mentions(values)
        if self.type == "brackets":
            return brackets.tags(values)
        if self.type.upper() not in SCHEMES:
            return values
        return convert(brackets.tags(values) if brackets.spell(values) else values, self.type)


@dataclass(frozen=True)
class Layout:
    """The columns of a file: `width` of them, or more if it is `open_ended`."""

    columns: tuple[Column, ...]
    width: int
    open_ended: bool
    universal: bool
    """Whether CoNLL-U's rules hold: rows are numbered, `#` starts a comment, and `_` is null."""
    names: tuple[str, ...] = ()
    """Of every column, also those that are not read."""
    is_numbered: bool = True
    """False for CoNLL-U Plus that does not start with `ID`."""

    @classmethod
    def parse(cls, columns: str | Sequence[str], universal: bool = False) -> Layout:
        """The layout that a user's `columns`, such as `"word,_,tag:BIO,..."`, describes."""
        entries = columns.split(",") if isinstance(columns, str) else columns
        if not (isinstance(entries, Iterable) and all(isinstance(e, str) for e in entries)):
            raise DataError('`columns` takes names, as in "word,_,tag"')
        names = [entry.strip() for entry in entries]
        open_ended = names[-1:] == ["..."]
        names = names[:-1] if open_ended else names
        read = tuple(
            _column(name, position, universal)
            for position, name in enumerate(names)
            if name not in _UNREAD
        )
        if not read:
            raise DataError("`columns` names no column; write it as in `word,_,tag`")
        [(name, uses)] = Counter(column.name for column in read).most_common(1)
        if uses > 1:
            raise DataError(f"`columns` has `{name}` twice; `_` stands for a column to skip")
        untyped = tuple(name.partition(":")[0].strip() for name in names)
        return cls(read, len(names), open_ended, universal, untyped)

    @classmethod
    def of_titles(cls, titles: Sequence[str]) -> Layout:
        """The layout that a header describes."""
        return cls.parse([_as_name(title) for title in titles])

    @classmethod
    def of_plus(cls, titles: Sequence[str]) -> Layout:
        """The layout that CoNLL-U Plus declares. `PARSEME:MWE` is called `parseme_mwe`."""
        layout = cls.of_titles(titles)
        columns = (replace(c, nullable=c.name not in ("form", "lemma")) for c in layout.columns)
        is_numbered = layout.names[0] == "id"
        return replace(layout, columns=tuple(columns), universal=True, is_numbered=is_numbered)

    def under(self, cells: Sequence[str]) -> Layout | None:
        """The layout if that row is a header, which may have the columns in another order."""
        titles = list(map(folded, cells))
        if len(titles) < 2:  # A lone `word` may well be a word.
            return None
        known = {*TITLES, *map(folded, self.names)} - {""}
        if all(titles.count(folded(column.name)) == 1 for column in self.columns):
            if len(self.columns) == 1 and sum(title in known for title in titles) < 2:
                return None
            moved = (replace(c, position=titles.index(folded(c.name))) for c in self.columns)
            return replace(self, columns=tuple(moved), width=len(titles), names=tuple(titles))
        is_usual = known.issuperset(titles) and not WORDS.isdisjoint(titles)
        return self if is_usual and self.fits(titles) else None

    def changed(self, change: Callable[[Column], Column]) -> Layout:
        return replace(self, columns=tuple(map(change, self.columns)))

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether a row has the right number of cells."""
        return len(cells) == self.width or (self.open_ended and len(cells) > self.width)


def _as_name(title: str) -> str:
    name = folded(title)
    return name if name.isidentifier() and name != "n" else "_"


def _column(entry: str, position: int, universal: bool) -> Column:
    name, _, written = (part.strip() for part in entry.partition(":"))
    kind = written.lower() or ("int" if name == "head" else "str")
    if not name.isidentifier():
        raise DataError(f"`{show(name)}` in `columns` is not a name; write it as in `word,_,tag`")
    if name == "n":
        raise DataError("a column cannot be called `n`, which is the sentence's length")
    if kind not in _TYPES:
        raise DataError(
            f"`{show(written)}` is not a column type ({', '.join(_TYPES)})"
            + suggestion(kind, _TYPES)
        )
    nullable = kind != "str" or (universal and position not in _FORM_AND_LEMMA)
    return Column(name, position, kind, nullable, bool(written))


CONLLU = Layout.parse("id,form,lemma,upos,xpos,feats,head,deprel,_,_,...", universal=True)
CONLL_2012 = Layout(
    (
        Column("word", 3, "str", nullable=False),
        Column("pos", 4, "str", nullable=True),
        Column("speaker", 9, "str", nullable=True),
        Column("tag", 10, "brackets", nullable=True),
        Column("mentions", -1, "coref", nullable=True),
    ),
    width=12,
    open_ended=True,
    universal=False,
)
