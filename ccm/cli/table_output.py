"""A batch's results as one CSV, TSV or Parquet table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec

from ccm.cli.grouping import Grouping
from ccm.data.formats import delimited, parquet
from ccm.data.formats.conll import SentenceRecord
from ccm.data.formats.rows import RowRecord, TokensRecord
from ccm.data.sets import Instance
from ccm.data.text import Record
from ccm.errors import CCMError, show, suggestion
from ccm.language.check.pairs import end_sets
from ccm.language.check.program import Expr, Input, Named, Program, Set, Var, spelled_out
from ccm.model import Model, context_of
from ccm.result import Result, long_table

SUFFIXES = (".csv", ".tsv", ".parquet")
INSTANCE = "instance"

_Columns = dict[str, list[Any]]


def check_rows(program: Program, rows: str) -> None:
    """Raise unless `--rows` can take that."""
    names = [INSTANCE, *(variable.name for variable in program.variables)]
    if rows not in names:
        raise CCMError(f"`--rows` takes `{INSTANCE}` or a variable{suggestion(rows, names)}")


class TableOutput:
    """Collects the results, since only all of them show which columns there are.

    A row is an instance, an entry of the variables that share one index, or a cluster's member.
    """

    def __init__(
        self,
        model: Model,
        common: Instance | None,
        grouping: Grouping,
        rows: str | None,
        first: Record,
    ) -> None:
        self.program, self.common, self.grouping = context_of(model).program, common, grouping
        self.variables = {variable.name: variable for variable in self.program.variables}
        self.are_tokens = isinstance(first, SentenceRecord | TokensRecord) or "offsets" in (
            first.data or ()
        )
        if rows is None and not grouping.names:
            self.grouping = grouping.implied()
        self.clustered = None if rows or len(self.grouping.names) != 1 else self.grouping.names[0]
        self.lead = None if self.clustered else self._lead(rows, first)
        """The variable whose entries are the rows."""
        self.parts: list[tuple[dict[str, Any], _Columns]] = []
        """For each instance, its outcome and its rows."""

    def _lead(self, rows: str | None, first: Record) -> Var | None:
        arrays = [each for each in self.variables.values() if each.index.binders]
        if rows is not None:
            return next((each for each in arrays if each.name == rows), None)
        if self.grouping.names or isinstance(first, RowRecord):
            return None
        if self.are_tokens:
            given = [self.program.declarations.get(name) for name in first.data or ()]
            tokens = [_index(each) for each in given if isinstance(each, Input | Var)]
            flat = (each for each in arrays if len(each.index.binders) == 1)
            if found := next((each for each in flat if _index(each) in tokens), None):
                return found
        return arrays[0] if len(set(map(_index, arrays))) == 1 else None

    @property
    def has_instances(self) -> bool:
        return self.lead is None and self.clustered is None

    def add(self, record: Record, result: Result) -> bytes:
        """As the other formats do, this gives what can be written now."""
        name = getattr(record, "id", None) if result.id is None else result.id
        error = result.error and result.error.partition("\n")[0]
        outcome = {"id": name, "status": result.status, "error": error}
        data = record.data or {}
        if self.has_instances:
            outcome["objective"] = result.objective
        if result.objective is None:
            columns = {}
        elif self.clustered:
            columns = self._members(self.clustered, result, data)
        elif self.lead:
            columns = self._entries(self.lead, result, data)
        else:
            columns = self._instance(result)
        self.parts.append((outcome, columns))
        return b""

    def _instance(self, result: Result) -> _Columns:
        cells = {}
        for name, value in result.values.items():
            sets = [binder.set for binder in self.variables[name].index.binders]
            if isinstance(value, dict) and len(sets) == 1 and spelled_out(sets[0]):
                cells.update({f"{name}[{key}]": item for key, item in value.items()})
            else:
                cells[name] = value
        cells.update({f"clusters[{name}]": result.clusters(name) for name in self.grouping.names})
        return {
            name: [msgspec.json.encode(cell).decode() if isinstance(cell, dict) else cell]
            for name, cell in cells.items()
        }

    def _entries(self, lead: Var, result: Result, data: dict[str, Any]) -> _Columns:
        *titles, _ = long_table(result, lead.name)
        entries: dict[tuple[Any, ...], dict[str, Any]] = {}
        alike = [name for name, each in self.variables.items() if _index(each) == _index(lead)]
        for name in alike:
            for *key, value in zip(*long_table(result, name).values()):
                entries.setdefault(tuple(key), {})[name] = value
        columns = {title: [key[k] for key in entries] for k, title in enumerate(titles)}
        if len(titles) == 1:
            members = columns[titles[0]]
            beside = self._beside(lead.index.binders[0].set, members, data)
            is_counted = self.are_tokens and beside and all(type(m) is int for m in members)
            columns = beside if is_counted else columns | beside
        columns |= {name: [entry.get(name) for entry in entries.values()] for name in alike}
        scalars = [name for name, each in self.variables.items() if not each.index.binders]
        return columns | {name: [result[name]] * len(entries) for name in scalars}

    def _members(self, name: str, result: Result, data: dict[str, Any]) -> _Columns:
        first, *second = (binder.set for binder in self.variables[name].index.binders)
        over = first if second else next(iter(end_sets(first)), first)
        is_named = isinstance(over, Named) and not over.type.member.items
        title = over.span.text if is_named else "member"
        clusters = self.grouping.numbered(name, result, data, self.common)
        beside = self._beside(over, list(clusters), data)
        return {title: list(clusters), **beside, "cluster": list(clusters.values())}

    def _beside(self, over: Expr, members: Sequence[Any], data: dict[str, Any]) -> _Columns:
        """What tells a reader which row is which: a token's columns, or the inputs of strings."""
        columns = {}
        for name, value in data.items():
            declared = self.program.declarations.get(name)
            is_text = isinstance(declared, Input) and declared.type.kind == "str"
            if is_text and _index(declared) == (over.spelling,):
                if isinstance(value, dict):
                    value = [value.get(member, value.get(show(member))) for member in members]
            elif isinstance(declared, Set) or not self.are_tokens or len(members) != data.get("n"):
                continue
            is_column = isinstance(value, list) and len(value) == len(members)
            if is_column and not any(isinstance(item, list | dict) for item in value):
                columns[name] = value
        return columns

    def encoded(self, suffix: str) -> bytes:
        columns = self._columns()
        if suffix == ".parquet":
            return parquet.encoded(columns)
        return delimited.encoded(columns, "\t" if suffix == ".tsv" else ",")

    def _columns(self) -> _Columns:
        """An instance with no answer has one row, which gives its status."""
        outcomes = [outcome for outcome, _ in self.parts]
        sizes = [len(next(iter(own.values()))) if own else 1 for _, own in self.parts]
        is_nameless = all(outcome["id"] is None for outcome in outcomes)
        if len(outcomes) > 1 and is_nameless and not self.has_instances:
            for number, outcome in enumerate(outcomes, 1):
                outcome["id"] = number

        def repeated(key: str) -> list[Any]:
            return [each.get(key) for each, size in zip(outcomes, sizes) for _ in range(size)]

        values = {
            name: [
                cell for (_, own), n in zip(self.parts, sizes) for cell in own.get(name, [None] * n)
            ]
            for name in dict.fromkeys(name for _, own in self.parts for name in own)
        }
        is_optimal = all(outcome["status"] == "optimal" for outcome in outcomes)
        wanted = {
            "id": any(outcome["id"] is not None for outcome in outcomes),
            "status": self.has_instances or not is_optimal,
            "objective": self.has_instances,
            "error": any(outcome["error"] for outcome in outcomes),
        }
        titles = {"id": "sentence"} if self.are_tokens and not self.has_instances else {}
        own = {
            titles.get(key, key): repeated(key) for key, is_wanted in wanted.items() if is_wanted
        }
        own = {"_" * (title in values) + title: cells for title, cells in own.items()}
        return {title: own[title] for title in own if title != "error"} | values | own


def _index(declared: Any) -> tuple[object, ...]:
    return tuple(binder.set.spelling for binder in declared.index.binders)
