"""What a file's keys and columns are called in the model."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ccm.errors import CCMWarning, DataError, escaped, suggestion
from ccm.language.check.program import Declaration, Extern, Program, Set, Var

WORDS = frozenset({"word", "words", "token", "tokens", "form"})
"""The usual titles of a column of tokens."""
GROUPS = frozenset(
    {f"{unit}{end}" for unit in ("sentence", "sent", "doc", "document") for end in ("", "_id")}
    | {"sentence_idx", "sentence_no", "sentence_number", "instance"}
)
"""Those of a column that says which instance a token belongs to."""
TITLES = WORDS | GROUPS | {"id", "text", "lemma", "pos", "upos", "chunk", "head", "deprel"}
TITLES |= {"tag", "tags", "label", "labels", "ner", "ne", "ner_tag", "ner_tags", "entity"}

_ENTRY = re.compile(r"(\w+) *(\[.+\]|\..+)")


def folded(title: str) -> str:
    """Such as `log_odds` for `Log odds`."""
    return re.sub(r"[\W_]+", "_", title).strip("_").lower()


class Names:
    """Applies `rename`, and notes which of its entries found a use. The model may be unknown."""

    def __init__(self, rename: Mapping[str, str] | None, program: Program | None = None) -> None:
        self.rename = {} if rename is None else rename
        if not isinstance(self.rename, Mapping) or not all(
            isinstance(name, str) for pair in self.rename.items() for name in pair
        ):
            raise DataError('`rename` takes a dict of names, as in {"tokens": "word"}')
        self.program, self.has_model = program, program is not None
        declarations = program.declarations.items() if program else ()
        self.declared: dict[str, Declaration] = {
            name: each for name, each in declarations if not isinstance(each, Extern)
        }
        self.known: Mapping[str, Any] = {}
        """The data that all instances share."""
        self._met: dict[str, None] = {}

    def of(self, key: str) -> str:
        """`_` stands for a key that is to be dropped."""
        self._met[key] = None
        return self.rename.get(key, key)

    def applied(self, data: dict[str, Any]) -> dict[str, Any]:
        keys = list(map(self.of, data))
        self.require_distinct(keys)
        return {key: value for key, value in zip(keys, data.values()) if key != "_"}

    def of_universal(self, column: str) -> str:
        """CoNLL-U fixes the names of its columns, so a tagger's own stand in for them."""
        name = self.of(column)
        if name in self.declared or column in self.rename:
            return name
        tag = self.declared.get("tag")
        has_spans = isinstance(tag, Var) and tag.outside is not None and tag.outside.value == "O"
        usual = "word" if name == "form" else "tag" if has_spans and name in ("ner", "ne") else ""
        return usual if usual in self.declared and usual not in self.rename.values() else name

    def of_title(self, title: str, is_list: bool = False) -> str:
        """A column's name. Letter case and spaces do not count, and `emit[PER]` goes as `emit`."""
        if key := _like(title, self.rename):
            return self.of(key)
        if entry := _ENTRY.fullmatch(title):
            return self.of_title(entry[1]) + entry[2] if self.knows(entry[1]) else self.of(title)
        self._met[title] = None
        # Over single tags, `Tag` means the variable `tag` and not the set of labels.
        arrays = [name for name, each in self.declared.items() if not isinstance(each, Set)]
        preferred = None if is_list else _like(title, arrays)
        return preferred or _like(title, self.declared) or _like(title, ["id"]) or title

    def knows(self, title: str) -> bool:
        """Whether a cell could be the title of a column that matters."""
        entry = _ENTRY.fullmatch(title)
        titles = [title, entry[1]] if entry else [title]
        return any(_like(each, [*self.rename, *self.declared, *TITLES]) for each in titles)

    def require_distinct(self, names: Iterable[str]) -> None:
        for name, uses in Counter(names).items():
            if uses > 1 and name != "_":
                advice = "; `--rename NAME=_` drops one" if self.rename else ""
                raise DataError(f"two keys or columns are called `{escaped(name)}`{advice}")

    def warn_of_unused(self, path: str) -> None:
        for key in self.rename if self._met else ():
            if key not in self._met:
                message = f"{path} has no `{escaped(key)}` to rename{suggestion(key, self._met)}"
                if self.rename[key] in self._met:
                    message = (
                        f"{path} has no `{escaped(key)}` to rename; the data's name goes first"
                    )
                warnings.warn(message, CCMWarning, stacklevel=2)


def _like(title: str, names: Iterable[str]) -> str | None:
    plain = folded(title)
    alike = [name for name in names if name == title or (plain and folded(name) == plain)]
    return title if title in alike else next(iter(alike), None)
