"""A corpus on disk, and the files or instances that make up one of its parts."""

from __future__ import annotations

import os
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, TypeVar

from ccm.errors import DataError, escaped, suggestion

T = TypeVar("T")
Split = Callable[[list[Any]], Mapping[str, list[Any]]]

PARTS = ("train", "dev", "test", "all")
NAMES = {"train": "train|training", "dev": "dev|val|valid|validation|testa", "test": "test|testb"}
"""For each part, the words by which a file or a folder says that it belongs there."""
_NO_DATA = re.compile(r"\.|readme|licen[cs]e|__macosx", re.IGNORECASE)


class NoPart(DataError):
    """The corpus lacks the part that is wanted."""


def shuffled(items: Iterable[T]) -> list[T]:
    """Always in the same order."""
    listed = list(items)
    random.Random(0).shuffle(listed)
    return listed


def tenths(items: list[T]) -> dict[str, list[T]]:
    """Of each ten, eight for training, one for development and one for the test."""
    train = [item for k, item in enumerate(items) if k % 10 < 8]
    return {"train": train, "dev": items[8::10], "test": items[9::10]}


def is_collection(path: str) -> bool:
    """Whether it is a folder, or how the names of some files in one begin, as `conll2002/ned`."""
    return path != "-" and (os.path.isdir(path) or bool(_with_stem(Path(path))))


def _with_stem(path: Path) -> list[Path]:
    try:
        beside = [] if path.exists() or not path.name else sorted(path.parent.iterdir())
    except OSError:
        return []
    found = [each for each in beside if re.match(rf"{re.escape(path.name)}[._-]", each.name)]
    return found if len(found) > 1 else []


@dataclass
class Corpus:
    """A file, a folder or a stem, and the part that is wanted."""

    name: str
    """Its path, as it was given."""
    part: str
    encoding: str
    is_file: bool
    used: list[Path] = field(default_factory=list)
    """The files that were read for that part."""
    feedback: Callable[..., bool] | None = None
    """A judge of answers, if the reader found one in the corpus."""

    @staticmethod
    def at(path: str, part: str | None, usual: str, encoding: str) -> Corpus:
        """Unless `part` is given: all of a file or of a folder like `train`, else the `usual`."""
        if part is not None and part not in PARTS:
            hint = suggestion(str(part), PARTS) or f"; the parts are {', '.join(PARTS)}"
            raise DataError(f"there is no part `{escaped(str(part))}`{hint}")
        is_file = not is_collection(path)
        is_whole = is_file or re.fullmatch("|".join(NAMES.values()), Path(path).name.lower())
        return Corpus(path, part or ("all" if is_whole else usual), encoding, is_file)

    @property
    def path(self) -> Path:
        return Path(self.name)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def fault(self, message: str) -> DataError:
        return DataError(message, path=self.name)

    def beside(self, name: str) -> Path:
        """A file that the corpus must have, gzipped or not."""
        for path in (self.folder / name, self.folder / f"{name}.gz"):
            if path.is_file():
                return path
        raise DataError(f"the corpus needs `{name}` in this folder", path=str(self.folder))

    def files(self, *patterns: str) -> list[Path]:
        """Those whose names, less `.gz`, match the first pattern that any does."""
        if self.is_file:
            return [self.path]
        found = sorted(self.path.rglob("*")) if self.path.is_dir() else _with_stem(self.path)
        found = [
            each
            for each in found
            if each.is_file() and not any(map(_NO_DATA.match, each.relative_to(self.folder).parts))
        ]
        for pattern in patterns:
            if own := [f for f in found if fnmatch(f.name.lower().removesuffix(".gz"), pattern)]:
                return own
        raise self.fault(f"the corpus has no file like `{patterns[-1]}`")

    def by_part(self, files: Sequence[Path], names: Mapping[str, str]) -> dict[str, list[Path]]:
        """The files whose names, or whose folders' names, say which part they are."""
        found: dict[str, list[Path]] = {}
        for file in () if self.is_file else files:
            name = file.relative_to(self.folder).as_posix().lower()
            for part, words in names.items():
                if re.search(rf"(?<![a-z])({words})(?![a-z])", name):
                    found.setdefault(part, []).append(file)
                    break
        return found

    def gather(
        self,
        read: Callable[[Path], Iterable[T]],
        patterns: Sequence[str] = ("*",),
        split: Split = tenths,
        names: Mapping[str, str] = NAMES,
        several: bool = False,
    ) -> list[T]:
        """The part's items: from its own files if the corpus has such, and else by `split`.

        Several files side by side are taken for different corpora, unless `several`.
        """
        files = self.files(*patterns)
        if (named := self.by_part(files, names)) and self.part != "all":
            files = self.of_part(named)
            if not several and sum(file.parent == self.folder for file in files) > 1:
                stem = re.sub(rf"[._-]*({names[self.part]}).*", "", files[0].name)
                raise self.fault(
                    f"several files could be the {self.part} part "
                    f"({', '.join(file.name for file in files[:4])}); name one, or how one "
                    f"corpus's names begin, as in `{self.folder / (stem or files[0].name)}`"
                )
        elif named:
            files = [file for own in named.values() for file in own]
        self.used += files
        items = [item for file in files for item in read(file)]
        return items if named or self.part == "all" else self.of_part(split(items))

    def of_part(self, parts: Mapping[str, list[T]]) -> list[T]:
        """The wanted one of these parts."""
        if self.part == "all":
            return [item for own in parts.values() for item in own]
        if not parts.get(self.part):
            has = " and ".join(part for part, own in parts.items() if own)
            raise NoPart(
                f"the corpus has no {self.part} part{f', only {has}' if has else ''}; "
                "name a file, or choose with `--part`",
                path=self.name,
            )
        return parts[self.part]
