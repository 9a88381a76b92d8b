"""`ccm from-schema`, `ccm repair` and `ccm schema`."""

import json
from typing import Annotated, Any

import typer

from ccm.cli import common as shared
from ccm.cli import output as outputs
from ccm.cli.explain import with_solitude
from ccm.cli.inputs import Inputs, Options
from ccm.cli.json_lines import json_line
from ccm.cli.terminal import say
from ccm.data.text import Record
from ccm.errors import CCMError
from ccm.model import Model, has_schema, imports_of
from ccm.model import from_schema as model_from
from ccm.render.writing import check_writable


def from_schema(
    schema: Annotated[str, typer.Argument(metavar="SCHEMA", help="A JSON Schema file.")],
    rules: shared.RulesOption = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="FIELD", help="A field that is a fact, and no choice."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write a .ccm or .ccmz file."),
    ] = None,
) -> None:
    """Show or save the model for a JSON Schema."""
    model = shared.with_rules(model_from(schema, inputs=inputs or ()), rules)
    if output is None:
        say(model.source.rstrip("\n"))
        return
    shared.refuse_overwriting(output, schema, rules, *imports_of(model))
    model.save(output)
    say(f"wrote {output}", err=True)


def schema(
    model: shared.ModelArgument,
    rules: shared.RulesOption = None,
    common: shared.CommonOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Show the JSON Schema of a model's instance."""
    loaded = shared.load_model(model, None, limit, rules)
    if bound := Inputs(loaded, model, None, common, Options()).common:
        loaded = loaded.bind(bound)
    say(json.dumps(loaded.schema(), indent=2))


def repair(
    model: shared.ModelArgument,
    answers: Annotated[
        str, typer.Argument(metavar="ANSWERS", help="JSON or JSON Lines; - is standard input.")
    ],
    rules: shared.RulesOption = None,
    common: shared.CommonOption = None,
    given: shared.GivenOption = None,
    strict: shared.StrictOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Give a line of JSON each.")] = False,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write JSON Lines.")
    ] = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Make each answer keep the rules by changing the fewest fields, and say why.

    For a model that is not from a schema, an answer is an instance with its variables' values.

    In JSON, its `status` is `unchanged`, `repaired`, `infeasible` or `error`.
    """
    loaded = shared.load_model(model, plugin, limit, rules, strict)
    inputs = Inputs(loaded, model, answers, common, Options(encoding=encoding))
    if output is not None and outputs.is_file(output):
        paths = model, rules, *imports_of(loaded), *inputs.paths, given, *(plugin or ())
        shared.refuse_overwriting(output, *paths)
        check_writable(output)
    loaded = loaded.bind(inputs.common) if inputs.common else loaded
    fixed, records, status = inputs.values(given), inputs.records(), 0
    is_readable = not as_json and output is None
    marked = with_solitude(records) if is_readable else ((each, False) for each in records)
    with outputs.sink(output) as stream:
        for number, (record, is_alone) in enumerate(marked):
            fields, text = _repaired(loaded, record, fixed)
            status = max(status, {"infeasible": 1, "error": 2}.get(fields["status"], 0))
            if not is_readable:
                stream.write(json_line(fields))
                stream.flush()
            elif text:
                title = "" if is_alone else f"{shared.title_of(record, fields.get('id'))}:\n"
                say("\n" * bool(number) + title + text)
    raise typer.Exit(status)


def _repaired(model: Model, record: Record, given: Any) -> tuple[dict[str, Any], str]:
    """As JSON, and for a reader."""
    answer = record.data or {}
    named = {} if answer.get("id") is None else {"id": answer["id"]}
    try:
        if record.error:
            raise record.error
        if has_schema(model):
            found = model.repair(answer, given=given)
        else:
            values = {each.name: answer.get(each.name) for each in model.variables}
            found = model.repair(values, answer, given)
    except CCMError as error:
        message = str(error) if record.error else shared.located(record, error)
        say(f"error: {message}", err=True)
        return named | {"status": "error", "error": message}, ""
    fields = found.to_dict()
    shown = f"\n{json_line(fields['answer']).decode().rstrip()}" if found.changes else ""
    return named | fields, f"{found}{shown}"
