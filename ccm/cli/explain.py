"""`ccm explain`, and the explanations that other commands show."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Annotated

import typer

from ccm import clock
from ccm.cli import common as shared
from ccm.cli.inputs import Inputs, Options
from ccm.cli.interrupts import prompt_interrupts
from ccm.cli.json_lines import json_line
from ccm.cli.result_tables import headline
from ccm.cli.terminal import say
from ccm.data.sets import Instance
from ccm.data.text import Record
from ccm.errors import CCMError
from ccm.ground.build import Values
from ccm.inference.batch import as_errors
from ccm.inference.request import Request
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_formula
from ccm.model import Model, context_of, imports_of
from ccm.render.writing import atomic, check_writable
from ccm.result import Result

if TYPE_CHECKING:
    from ccm.explain.answers import Alternative, Explanation
    from ccm.explain.gold import GoldReport

CONFLICTS_SHOWN = 3
_SECONDS_UNASKED = 10.0


def explain(
    model: shared.ModelArgument,
    data: shared.DataArgument = None,
    why_not: Annotated[
        str | None,
        typer.Option("--why-not", metavar="FORMULA", help="Ask what it costs for this to hold."),
    ] = None,
    rules: shared.RulesOption = None,
    common: shared.CommonOption = None,
    given: shared.GivenOption = None,
    time_limit: shared.TimeLimitOption = None,
    relax: shared.RelaxOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Give a line of JSON each.")] = False,
    html: Annotated[
        str | None, typer.Option("--html", metavar="FILE", help="Also draw the answers on a page.")
    ] = None,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Say why each answer is what it is, or why there is none.

    The JSON has the fields of Python's `Explanation`, or with `--why-not` of its `Alternative`.
    """
    shared.check_page(html)
    loaded = shared.load_model(model, plugin, limit, rules)
    inputs = Inputs(loaded, model, data, common, Options(columns, encoding, reader, rename, table))
    if html is not None:
        paths = model, rules, *imports_of(loaded), *inputs.paths, given, *(plugin or ())
        shared.refuse_overwriting(html, *paths)
        check_writable(html)
    options = inputs.common, inputs.values(given), time_limit
    Request(time_limit=time_limit)  # Reports a bad limit once, and not for each instance.
    if why_not is not None and relax:
        raise CCMError("`--relax` could break the very formula of `--why-not`; leave one out")
    if why_not is not None:
        from ccm.explain.rules.reading import read_formula
        from ccm.explain.typing_back import bare_names

        with as_errors():
            program, question = context_of(loaded).program, parse_formula(Source.of(why_not))
            # Only an instance can tell whether such a name is one of its members.
            if not bare_names(program, question):
                read_formula(program, why_not)
    status, drawn = 0, []
    records = inputs.records()
    with prompt_interrupts():
        for record, is_alone in with_solitude(records):
            answer = _answer(loaded, record, why_not, *options, relax)
            status = max(status, _report(record, answer, is_alone, as_json))
            drawn += [] if html is None else [answer]
    if html is not None:
        from ccm.explain.html import page

        with atomic(html) as draft:
            draft.write_text(page(context_of(loaded).program, drawn), "utf-8")
    raise typer.Exit(status)


def with_solitude(records: Iterator[Record]) -> Iterator[tuple[Record, bool]]:
    """Each record, and whether it is the only one."""
    first = list(islice(records, 2))
    return zip(chain(first, records), repeat(len(first) == 1))


def _answer(
    model: Model,
    record: Record,
    formula: str | None,
    common: Instance | None,
    given: Values | None,
    time_limit: float | None,
    relax: bool,
) -> Explanation | Alternative:
    """If explaining this record raises an error, the answer has the status `error`."""
    from ccm.explain.answers import Explanation

    if record.data is None:
        return Explanation(Result("error", error=str(record.error)))
    try:
        if formula is None:
            return model.explain(record.data, common, given, time_limit, relax=relax)
        return model.why_not(record.data, formula, common, given, time_limit)
    except CCMError as error:
        message = shared.located(record, error)
        return Explanation(Result("error", id=record.data.get("id"), error=message))


def _report(
    record: Record, answer: Explanation | Alternative, is_alone: bool, as_json: bool
) -> int:
    """Print the answer, and give its exit status."""
    fields = answer.to_dict()
    if as_json:
        sys.stdout.buffer.write(json_line(fields))
        sys.stdout.buffer.flush()
    if "error" in fields:
        say(f"error: {fields['error']}", err=True)
        return 2
    if not as_json:
        name = shared.title_of(record, fields.get("id"))
        say(str(answer) if is_alone else f"{name}: {answer}\n")
    return int(fields["status"] in ("infeasible", "unknown"))


def show_conflict(
    model: Model, data: Instance | None, common: Instance | None = None, given: Values | None = None
) -> str:
    """The conflict of an instance known to be infeasible: a heading, then indented rules.

    The search stops after ten seconds, since nobody asked for it.
    """
    from ccm.explain import answers, findings

    deadline = clock.after(_SECONDS_UNASKED)
    found = answers.account(context_of(model), data, common, given, Result("infeasible"), deadline)
    heading = findings.conflict_heading(found.conflict, found.is_minimal)
    return "\n".join([heading, *findings.listing(found.conflict)])


def say_conflict(
    model: Model, record: Record, common: Instance | None, given: Values | None, readable: bool
) -> None:
    """Print the conflict, on standard error if standard output is for a program."""
    conflict = show_conflict(model, record.data, common, given)
    if not readable:
        say(shared.located(record, headline(Result("infeasible"))), err=True)
    say("\n" * readable + conflict, err=not readable)


def check_gold(
    model: Model, instances: Iterable[Instance], common: Instance | None = None
) -> GoldReport:
    """How often the instances' gold values break each rule, and which rules never ground.

    Print `str(report)` as plain text, or `report.to_dict()` as JSON. For the exit status there are
    `report.breaks_hard_rules`, and `report.errors` with a message for each faulty instance.
    """
    from ccm.explain import gold
    from ccm.learn.examples import gold_labels
    from ccm.learn.tagging import gold_schemes, taggings

    context, program = context_of(model), context_of(model).program
    if context.trained is None and gold_labels(program, [common or {}]):
        # As in training, a set of labels that the data lacks is collected from the gold values.
        instances = list(instances)
        labels = gold_labels(program, [{**(common or {}), **each} for each in instances])
        common = {**(common or {}), **{name: found for name, found in labels.items() if found}}
    if context.trained is None and any(taggings(program)):
        instances, common = list(instances), common or {}
        common = {**gold_schemes(context, [{**common, **each} for each in instances]), **common}
    return gold.check_gold(context, instances, common)


def solved_page(
    model: Model,
    solved: Iterable[tuple[Instance, Result]],
    common: Instance | None = None,
    given: Values | None = None,
) -> str:
    """A self-contained HTML page that explains each instance's result. Write it as UTF-8."""
    from ccm.explain import answers, html

    context = context_of(model)
    explanations = [
        answers.account(context, data, common, given, result, clock.after(_SECONDS_UNASKED))
        for data, result in solved
    ]
    return html.page(context.program, explanations)
