"""`ccm check`."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from ccm.cli import common as shared
from ccm.cli.explain import check_gold
from ccm.cli.inputs import Inputs, Options
from ccm.cli.json_lines import json_line
from ccm.cli.terminal import say
from ccm.data.sets import Instance
from ccm.errors import CCMError, counted
from ccm.model import Model, context_of, ground_instance


def check(
    model: shared.ModelArgument,
    data: shared.DataArgument = None,
    rules: shared.RulesOption = None,
    common: shared.CommonOption = None,
    as_json: shared.JsonOption = False,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Check a model, its data and its gold values.

    It counts the groundings that gold values break, and exits with 1 if one is of a hard rule. The
    JSON has `ok`, the counts of the model's parts, and `errors`, each with its `message`, `path`,
    `line` and `column`. With DATA it adds `instances`, `with_gold`, and each rule's counts in
    `rules`.
    """
    found: dict[str, Any] = {"model": model, "ok": False, "errors": []}
    try:
        loaded = shared.load_model(model, plugin, limit, rules, strict=False)
        found |= {f"{noun}s": count for noun, count in _contents(loaded).items()}
        if not as_json:
            say(f"{model}: {_verdict(loaded)}")
        inputs = Inputs(
            loaded, model, data, common, Options(columns, encoding, reader, rename, table)
        )
        status = _check_data(inputs, found, as_json)
        found["ok"] = not status
    except CCMError as error:
        found["errors"].append(_as_object(error.message, error.path, error.line, error.column))
        raise
    finally:
        if as_json:
            sys.stdout.buffer.write(json_line(found))
            sys.stdout.buffer.flush()
    raise typer.Exit(status)


def checked(model: Model, instances: Sequence[Instance]) -> str:
    """What `ccm check` says of a model and of instances that are read already."""
    lines, sound = [_verdict(model)], []
    for number, instance in enumerate(instances, 1):
        if fault := _fault(model, instance, None):
            lines.append(f"error: instance {number}: {fault}")
        else:
            # The report numbers only the instances that it sees.
            sound.append({"id": f"instance {number}", **instance} if lines[1:] else instance)
    report = check_gold(model, sound)
    return "\n".join([*lines, str(report)] if report.instances else lines)


def _verdict(model: Model) -> str:
    counts = (counted(n, kind) for kind, n in _contents(model).items() if n or kind == "variable")
    return f"ok, with {', '.join(counts)}"


def _check_data(inputs: Inputs, found: dict[str, Any], as_json: bool) -> int:
    """Add to what is found, and give the exit status."""
    records = inputs.records()
    if not any(inputs.paths):
        return 0
    model, common, errors = inputs.model, inputs.common, found["errors"]

    def sound_instances() -> Iterator[Instance]:
        for record in records:
            if error := record.error:
                errors.append(_as_object(error.message, error.path, error.line, error.column))
                say(f"error: {error}", err=True)
            elif fault := _fault(model, record.data or {}, common):
                errors.append(_as_object(fault.message, record.path, record.line))
                say(f"error: {shared.located(record, fault)}", err=True)
            elif record.data is not None:
                # The report numbers the instances that it sees, so after a skipped one it would
                # point at the wrong place in the file.
                if errors:
                    record.data.setdefault("id", f"line {record.line}")
                yield record.data

    report = check_gold(model, sound_instances(), common)
    errors += [_as_object(message, inputs.data) for message in report.errors]
    found |= report.to_dict() | {"errors": errors}
    if report.instances and not as_json:
        say(str(report))
    return 2 if errors else int(report.breaks_hard_rules)


def _as_object(
    message: str, path: str | None, line: int | None = None, column: int | None = None
) -> dict[str, Any]:
    fields = {"message": message, "path": path, "line": line, "column": column}
    return {name: value for name, value in fields.items() if value is not None}


def _fault(model: Model, data: Instance, common: Instance | None) -> CCMError | None:
    """Why the instance cannot be solved, if so. One with gold values may lack the scores."""
    program, keys = context_of(model).program, {*data, *(common or ())}
    has_gold = program.gold or any(variable.name in keys for variable in program.variables)
    if has_gold and not any(table.name in data for table in program.scores + program.mesos):
        return None
    try:
        ground_instance(model, data, common)
    except CCMError as error:
        return error
    return None


def _contents(model: Model) -> dict[str, int]:
    program = context_of(model).program
    return {
        "variable": len(program.variables),
        "score": len(program.scores),
        "meso": len(program.mesos),
        "constraint": len(program.constraints),
    }
