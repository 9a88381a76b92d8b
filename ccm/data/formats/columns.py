"""What the columns of a CoNLL file are called, and how their cells become values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ccm.data.schemes import SCHEMES, is_tag
from ccm.errors import DataError, show, suggestion

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_UNREAD = ("_", "id")
_FORM_AND_LEMMA = (1, 2)


def _tag(cell: str) -> str:
    if not is_tag(cell):
        raise ValueError(cell)
    return cell


_TYPES: dict[str, tuple[Callable[[str], object], str]] = {
    "str": (str, "a string"),
    "int": (int, "an integer"),
    "real": (float, "a number"),
    "bool": (lambda cell: _BOOLEANS[cell.lower()], "true, false, 1 or 0"),
    **{scheme.lower(): (_tag, "a span tag such as O, B-PER or I-PER") for scheme in SCHEMES},
}


@dataclass(frozen=True)
class Column:
    """A column that is read. `type` is `str`, `int`, `real`, `bool` or a scheme, in lower case."""

    name: str
    position: int
    type: str
    nullable: bool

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


@dataclass(frozen=True)
class Layout:
    """The columns of a file: `width` of them, or more if it is `open_ended`."""

    columns: tuple[Column, ...]
    width: int
    open_ended: bool
    universal: bool
    """Whether CoNLL-U's rules hold: rows are numbered, `#` starts a comment, and `_` is null."""

    @classmethod
    def parse(cls, columns: str | Sequence[str], universal: bool = False) -> Layout:
        """The layout that a user's `columns`, such as `"word,_,tag:BIO,..."`, describes."""
        entries = columns.split(",") if isinstance(columns, str) else columns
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
        return cls(read, len(names), open_ended, universal)

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether a row has the right number of cells."""
        return len(cells) == self.width or (self.open_ended and len(cells) > self.width)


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
    return Column(name, position, kind, nullable)


CONLLU = Layout.parse("id,form,lemma,upos,xpos,feats,head,deprel,_,_,...", universal=True)
