"""`ccm check`."""

from collections.abc import Iterator

import typer

from ccm.cli import common as shared
from ccm.cli.explain import check_gold
from ccm.cli.terminal import say
from ccm.data.sets import Instance
from ccm.data.text import Record
from ccm.errors import CCMError, counted
from ccm.model import Model, context_of, ground_instance


def check(
    model: shared.ModelArgument,
    data: shared.DataArgument = None,
    common: shared.CommonOption = None,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Check a model, its data and its gold values."""
    loaded = shared.load_model(model, plugin, limit)
    say(f"{model}: ok, with {_contents(loaded)}")
    if data is None and common is None:
        return
    everywhere = shared.read_common(common, encoding)
    faults = 0

    def sound_instances() -> Iterator[Instance]:
        nonlocal faults
        for record in shared.read_records(model, data, columns, encoding):
            if fault := _fault(loaded, record, everywhere):
                faults += 1
                say(f"error: {fault}", err=True)
            elif record.data is not None:
                # The report numbers the instances that it sees, so after a skipped one it would
                # point at the wrong place in the file.
                if faults:
                    record.data.setdefault("id", f"line {record.line}")
                yield record.data

    report = check_gold(loaded, sound_instances(), everywhere)
    if report.instances:
        say(str(report))
    raise typer.Exit(2 if faults or report.errors else int(report.breaks_hard_rules))


def _fault(model: Model, record: Record, common: Instance | None) -> str | None:
    """Why the instance cannot be solved, if so. One with gold values may lack the scores."""
    if record.data is None:
        return str(record.error)
    program, keys = context_of(model).program, {*record.data, *(common or ())}
    has_gold = program.gold or any(variable.name in keys for variable in program.variables)
    if has_gold and not any(table.name in record.data for table in program.scores + program.mesos):
        return None
    try:
        ground_instance(model, record.data, common)
    except CCMError as error:
        return shared.located(record, error)
    return None


def _contents(model: Model) -> str:
    program = context_of(model).program
    counts = {
        "variable": len(program.variables),
        "score": len(program.scores),
        "meso": len(program.mesos),
        "constraint": len(program.constraints),
    }
    return ", ".join(counted(n, noun) for noun, n in counts.items() if n or noun == "variable")
