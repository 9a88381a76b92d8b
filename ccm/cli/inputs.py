"""The data that a command's DATA and its options for reading stand for."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from ccm import library
from ccm.corpora import reading as corpora
from ccm.corpora.parts import Corpus
from ccm.corpora.recipes import recipe_of
from ccm.data import files
from ccm.data.files import ENCODING, Reading
from ccm.data.formats import fillings, jsonfiles
from ccm.data.formats.names import Names
from ccm.data.formats.rows import TableRecord
from ccm.data.sets import members_read_off
from ccm.data.text import STDIN, Record
from ccm.errors import CCMError, CCMWarning, DataError
from ccm.language.check.program import Axis, Named, Set, arrays_indexed_by
from ccm.model import Model, context_of


@dataclass(frozen=True)
class Options:
    """`--columns`, `--encoding`, `--reader`, `--rename`, `--table` and `--part`, as typed."""

    columns: str | None = None
    encoding: str = ENCODING
    reader: str | None = None
    rename: Sequence[str] | None = None
    tables: Sequence[str] | None = None
    part: str | None = None

    def reading(self, model: Model) -> Reading:
        program = context_of(model).program
        names = Names(_renamings(self.rename or ()), program)
        reader = None if corpora.checked(self.reader) in corpora.CORPUS_READERS else self.reader
        return Reading(self.columns, self.encoding, reader, names, program.limits)


class Inputs:
    """Tables are the one instance where there is no DATA, and are otherwise shared by all."""

    def __init__(
        self, model: Model, name: str, data: str | None, common: str | None, options: Options
    ) -> None:
        self.model, self.name, self.data, self.common_path = model, name, data, common
        self.options, self.reading = options, options.reading(model)
        self.corpus: Corpus | None = None
        """DATA, once it is read."""
        self.tables = list(map(_table, options.tables or ()))
        if self.paths.count("-") > 1:
            raise CCMError("standard input can be only one of the files")

    @property
    def paths(self) -> list[str | None]:
        return [self.data, self.common_path, *(path for _, path in self.tables)]

    @cached_property
    def common(self) -> dict[str, Any] | None:
        if self.data is None or not self.tables:
            return self._object
        return {**(self._object or {}), **self._filled}

    def values(self, given: str | None, option: str = "--given") -> dict[str, Any] | None:
        """The object of that option, which is a file or the JSON itself."""
        if given is not None and given.lstrip().startswith("{"):
            return jsonfiles.single_object(option, given)
        return None if given is None else files.read_object(given, self.reading)

    def records(self, usual: str = "test") -> Iterator[Record]:
        """At least one. With no DATA and no table: a ready model's example, or no data.

        `usual` is the part that a folder stands for.
        """
        if self.data is not None:
            self.corpus = Corpus.at(self.data, self.options.part, usual, self.options.encoding)
            return self._records(self.corpus, self.options.columns)
        if self.tables:
            return iter([TableRecord(self.tables[0][1], None, self._filled)])
        self._warn_of_unused("there is no DATA", "columns", "reader", "rename", "part")
        is_ready = self.name in library.names() and not os.path.isfile(self.name)
        if is_ready and library.example_path(self.name).is_file():
            return files.records(library.example_path(self.name))
        return iter([Record(self.name, None, {})])

    def records_of(self, path: str, columns: str | None, usual: str = "all") -> Iterator[Record]:
        """Those of a file or a folder of the same form as DATA."""
        return self._records(Corpus.at(path, None, usual, self.options.encoding), columns)

    def development(self, first: int | None) -> list[dict[str, Any]] | None:
        """The development part beside DATA's training part, if there is one."""
        how = corpora.checked(self.options.reader), recipe_of(self.model), self.reading
        return corpora.development(self.corpus, *how, first) if self.corpus else None

    def _records(self, corpus: Corpus, columns: str | None) -> Iterator[Record]:
        self.reading.names.known = self.common or {}
        path, reading = corpus.name, replace(self.reading, columns=columns)
        reader = corpora.checked(self.options.reader)
        records = corpora.records(corpus, reader, recipe_of(self.model), reading)
        if (first := next(records, None)) is None:
            raise DataError("there are no instances in it", path=STDIN if path == "-" else path)
        records = chain([first], records)
        return map(self._labelled, records) if isinstance(first, TableRecord) else records

    def _labelled(self, record: Record) -> Record:
        record.data = record.data and self._with_labels(record.data, self.common or {})
        return record

    def _with_labels(self, data: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        """A table of scores names their labels, which serve where nothing else lists them."""
        context = context_of(self.model)
        for score in () if context.trained else context.program.scores:
            match score.axes:
                case [Axis(values=Named(declaration=Set(definition=None) as labels))]:
                    names = [labels.name, *dict(arrays_indexed_by(labels, context.program))]
                    if score.name in data and not any(n in data or n in known for n in names):
                        with suppress(DataError):  # Solving will word it.
                            source = score.name, len(score.index.binders)
                            members, _ = members_read_off(labels, [source], data)
                            data |= {labels.name: list(members)} if type(members) is tuple else {}
        return data

    def instance(self) -> dict[str, Any]:
        """The first, for a command that takes one, with a warning if there are more."""
        records = self.records()
        first = next(records)
        if first.error is not None:
            raise first.error
        if next(records, None) is not None:
            message = f"{first.path} has several instances; this is about the first"
            warnings.warn(message, CCMWarning, stacklevel=2)
        return first.data or {}

    @cached_property
    def _object(self) -> dict[str, Any] | None:
        path = self.common_path
        return None if path is None else files.read_object(path, self.reading)

    @cached_property
    def _filled(self) -> dict[str, Any]:
        reading = self.reading
        if self.data is not None or len(self.tables) > 1:
            reading = replace(reading, columns=None, reader=None)
        if self.data is None and len(self.tables) > 1:
            self._warn_of_unused("there are several tables", "columns", "reader")
        sheets = [(names, files.read_sheet(path, reading)) for names, path in self.tables]
        known = reading.names.known = self._object or {}
        filled = self._with_labels(fillings.filled(sheets, reading.names, reading.layout), known)
        if self.data is None:
            reading.names.warn_of_unused(" or ".join(sheet.path for _, sheet in sheets))
        return filled

    def _warn_of_unused(self, reason: str, *options: str) -> None:
        for option in options:
            if getattr(self.options, option):
                message = f"`--{option}` does not apply, since {reason}"
                warnings.warn(message, CCMWarning, stacklevel=2)


def _table(setting: str) -> tuple[list[str], str]:
    """The names before `=`, and the path. With no names, the columns say what the table fills."""
    names, equals, path = setting.partition("=")
    if not equals or os.path.exists(setting):
        return [], setting
    if not path:
        raise CCMError(f"`--table {setting}` needs a file, as in `Pairs,log_odds=pairs.csv`")
    return list(dict.fromkeys(filter(None, map(str.strip, names.split(","))))), os.path.expanduser(
        path
    )


def _renamings(settings: Sequence[str]) -> dict[str, str]:
    renamings = {}
    for setting in settings:
        for pair in setting.split(",") if setting.count("=") > 1 else [setting]:
            old, _, new = map(str.strip, pair.rpartition("="))
            if not (old and new):
                raise CCMError(
                    f"`--rename {setting}` needs the data's name and then the model's, "
                    "as in `tokens=word`"
                )
            renamings[old] = new
    return renamings
