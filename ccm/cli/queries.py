"""`ccm solve --top` and `--marginals`, which take one instance at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from ccm.cli import common as shared
from ccm.cli import output as outputs
from ccm.cli.explain import CONFLICTS_SHOWN, say_conflict, with_solitude
from ccm.cli.grouping import Grouping
from ccm.cli.json_lines import json_line
from ccm.cli.result_tables import headline, marginal_tables, tables
from ccm.cli.terminal import say
from ccm.data.text import Record
from ccm.errors import CCMError
from ccm.model import Model
from ccm.result import Result

Answer = tuple[dict[str, Any], Callable[[], list[str]]]
"""Its JSON form, and how to lay it out for a reader."""


@dataclass(frozen=True)
class Query:
    """What is asked of each instance."""

    model: Model
    common: dict[str, Any] | None
    given: dict[str, Any] | None
    solver: str
    time_limit: float | None
    relax: bool
    top: int | None
    """None asks for marginals."""
    grouping: Grouping

    def run(self, records: Iterator[Record], output: str | None, as_json: bool) -> int:
        """Answer each record, and give the exit status."""
        readable = not as_json and output is None
        statuses: Counter[str] = Counter()
        # Looking ahead would keep a program that sends a line at a time waiting for its answer.
        marked = with_solitude(records) if readable else zip(records, repeat(False))
        with outputs.sink(output) as stream:
            for record, is_alone in marked:
                for fields, layout in self._answers(record):
                    if not readable:
                        stream.write(json_line(fields))
                        stream.flush()
                    elif "error" not in fields:
                        name = "" if is_alone else f"{shared.title_of(record, fields.get('id'))}: "
                        say("\n" * bool(statuses) + name + "\n\n".join(layout()))
                    statuses[status := fields["status"]] += 1
                    if status == "infeasible" and statuses[status] <= CONFLICTS_SHOWN:
                        say_conflict(self.model, record, self.common, self.given, readable)
        return max(_EXIT_STATUS.get(status, 0) for status in statuses)

    def _answers(self, record: Record) -> list[Answer]:
        data = record.data or {}
        try:
            if record.error:
                raise record.error
            return self._marginals(data) if self.top is None else self._ranking(data, self.top)
        except CCMError as error:
            message = str(error) if record.error else shared.located(record, str(error))
            say(f"error: {message}", err=True)
            return [(_named(data) | {"status": "error", "error": message}, list)]

    def _ranking(self, data: dict[str, Any], k: int) -> list[Answer]:
        model, common = self.model, self.common
        settings = self.solver, self.time_limit, self.given
        results = model.top_k(data, k, common, *settings, relax=self.relax)
        results = results or [Result("infeasible", id={**(common or {}), **data}.get("id"))]

        def answer(rank: int) -> Answer:
            result = results[rank - 1]
            ranked = {} if result.objective is None else {"rank": rank}
            title = f"{rank}. {headline(result)}" if ranked else headline(result)
            fields = _named(data) | ranked | result.to_dict() | self.grouping.fields(result)
            return fields, lambda: [
                title,
                *tables(model, data, common, result),
                *self.grouping.tables(result, data, common),
            ]

        return [answer(rank) for rank in range(1, len(results) + 1)]

    def _marginals(self, data: dict[str, Any]) -> list[Answer]:
        found = self.model.marginals(data, self.common, self.given, relax=self.relax)
        return [(found.to_dict(), lambda: marginal_tables(self.model, data, self.common, found))]


_EXIT_STATUS = {"infeasible": 1, "unknown": 1, "error": 2}


def _named(data: dict[str, Any]) -> dict[str, Any]:
    return {} if data.get("id") is None else {"id": data["id"]}
