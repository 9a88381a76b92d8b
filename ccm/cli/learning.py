"""The commands for learning: `ccm train`, `ccm eval` and `ccm translate`."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ccm.cli import common as shared
from ccm.cli.inputs import Inputs, Options
from ccm.cli.report_tables import report_tables
from ccm.cli.terminal import plain, say
from ccm.data.text import Record, decoded_lines
from ccm.errors import DataError, counted, suggestion
from ccm.model import Functions, Model, context_of

if TYPE_CHECKING:
    from ccm.learn.broken_gold import BrokenGold
    from ccm.learn.task import Progress

ExamplesArgument = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="Examples with gold values: a file, or a corpus's folder."),
]


def train(
    model: shared.ModelArgument,
    data: ExamplesArgument = None,
    *,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The .ccmz file to write.")
    ],
    method: Annotated[
        str | None,
        typer.Option(
            "--method",
            metavar="NAME",
            help="local, perceptron, ssvm, crf, codl, pr, uem, lclr, indirect or response. "
            "By default the recipe's, or local.",
        ),
    ] = None,
    unlabeled: Annotated[
        str | None,
        typer.Option("--unlabeled", metavar="FILE", help="Instances for codl, pr or uem to label."),
    ] = None,
    binary: Annotated[
        str | None,
        typer.Option("--binary", metavar="FILE", help="Yes/no labelled instances, for indirect."),
    ] = None,
    feedback: Annotated[
        str | None,
        typer.Option(
            "--feedback", metavar="NAME", help="A plugin's judge of answers, for response."
        ),
    ] = None,
    dev: Annotated[
        str | None,
        typer.Option("--dev", metavar="FILE", help="Examples by which to choose the best epoch."),
    ] = None,
    epochs: Annotated[
        int | None, typer.Option("--epochs", metavar="N", help="Passes over the examples.")
    ] = None,
    no_constraints: Annotated[
        bool, typer.Option("--no-constraints", help="Use the constraints only after training.")
    ] = False,
    stages: shared.StagesOption = None,
    option: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="NAME=VALUE", help="Any option of the method, as in C=5."),
    ] = None,
    seed: Annotated[int, typer.Option("--seed", metavar="N", help="Seeds all randomness.")] = 0,
    common: shared.CommonOption = None,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
    part: shared.PartOption = None,
    first: shared.FirstOption = None,
) -> None:
    """Train a model's learned tables and penalties, and save it.

    `--columns` holds for all files, but an `--unlabeled` one may lack the last, gold, columns.
    """
    from ccm.corpora import systems
    from ccm.learn.storage.saved import check_destination

    check_destination(output)
    shared.check_writable(output)
    loaded, options = shared.load_model(model, None, limit, strict=False), _options(option or ())
    functions = shared.plugin_functions(plugin or ())
    loaded = shared.with_functions(loaded, functions)
    reading = Options(columns, encoding, reader, rename, table, part)
    inputs = Inputs(loaded, model, data, common, reading)
    shared.refuse_overwriting(output, *inputs.paths, dev, unlabeled, binary)
    files = {"examples": _examples(inputs, "train", first)}
    for name, path in {"dev": dev, "unlabeled": unlabeled, "binary": binary}.items():
        if path is not None:
            own = _without_gold(columns, loaded) if columns and name == "unlabeled" else columns
            files[name] = _sound(inputs.records_of(path, own, "dev" if name == "dev" else "train"))
            options[name] = _instances(files[name])
    if feedback is not None:
        options["feedback"] = _plugin_function(feedback, functions)
    if epochs is not None:
        options["epochs"] = epochs
    if stages is not None:
        options["stages"] = stages
    if no_constraints:
        options["constraints"] = False
    examples, shared_data = _instances(files["examples"]), inputs.common
    with _naming_lines(files), _holding_alarms() as alarms, _progress() as progress:
        trained = systems.fit(
            loaded,
            examples,
            shared_data,
            method,
            seed,
            options,
            feedback=inputs.corpus.feedback if inputs.corpus else None,
            development=partial(inputs.development, first),
            progress=progress,
        )
    trained.save(output)
    say(f"trained on {counted(len(examples), 'example')}; wrote {output}", err=True)
    if alarms:
        say(f"\nWARNING: DO NOT TRUST {output}: {alarms[0]}", err=True)
        raise typer.Exit(1 if alarms[0].are_skipped else 0)


def evaluate(
    model: shared.ModelArgument,
    data: ExamplesArgument = None,
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", metavar="[VAR=]NAME", help="A metric, as in tag=span_f1."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option("--ignore", metavar="LABEL", help="A negative label of micro and macro F1."),
    ] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Show what each rule mends and spoils.")
    ] = False,
    calibration: Annotated[
        bool | None,
        typer.Option(
            "--calibration/--no-calibration",
            show_default=False,
            help="Check the answers' probabilities. By default, where they are cheap.",
        ),
    ] = None,
    plot: Annotated[
        str | None,
        typer.Option("--plot", metavar="FILE", help="Draw the bounds against base accuracy."),
    ] = None,
    beside: Annotated[
        list[str] | None,
        typer.Option("--beside", metavar="MODEL", help="Another model to show in the plot."),
    ] = None,
    stages: shared.StagesOption = None,
    as_json: shared.JsonOption = False,
    solver: shared.SolverOption = "auto",
    time_limit: shared.TimeLimitOption = None,
    common: shared.CommonOption = None,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
    part: shared.PartOption = None,
    first: shared.FirstOption = None,
    feedback: Annotated[
        str | None, typer.Option("--feedback", metavar="NAME", help="A plugin's judge of answers.")
    ] = None,
) -> None:
    """Compare a model's answers with gold, without and with its constraints.

    `--json` has the fields of Python's `Report`. `--time-limit` holds for each solve of `--ablate`,
    and does not bound `--calibration`.
    """
    from ccm.corpora import systems
    from ccm.learn.evaluation import plots

    if beside and plot is None:
        raise DataError("`--beside` needs `--plot`")
    if plot is not None:
        plots.check_plot(plot)
        shared.check_writable(plot)
    models = [
        shared.load_model(each, None, limit, strict=False) for each in (model, *(beside or ()))
    ]
    functions = shared.plugin_functions(plugin or ())
    models = [shared.with_functions(each, functions) for each in models]
    reading = Options(columns, encoding, reader, rename, table, part)
    inputs = Inputs(models[0], model, data, common, reading)
    records = _examples(inputs, "test", first)
    judge = inputs.corpus.feedback if inputs.corpus else None
    with _naming_lines({"examples": records}), _progress() as progress:
        measure = partial(
            systems.measure,
            examples=_instances(records),
            common=inputs.common,
            metrics=metric,
            ignore=ignore or (),
            feedback=judge if feedback is None else _plugin_function(feedback, functions),
            solver=solver,
            time_limit=time_limit,
            progress=progress,
        )
        report = measure(models[0], ablate=ablate, calibration=calibration, stages=stages)
        others = [measure(each, calibration=False) for each in models[1:]]
    say(json.dumps(report.to_dict()) if as_json else report_tables(report))
    if plot is not None:
        plots.plot([report, *others], plot)
    if report.statuses.keys() - {"optimal", "feasible"}:
        raise typer.Exit(1)


def translate(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="From `ccm train translation`.")],
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="A sentence on each line; - is standard input.")
    ] = "-",
    encoding: shared.EncodingOption = shared.ENCODING,
    limit: shared.LimitOption = None,
) -> None:
    """Translate each line of a file."""
    from ccm.tasks.translation import Translator

    translator = Translator.of(shared.load_model(model, None, limit))
    for _, line in decoded_lines(text, encoding):
        say(translator.translate(line))


def _plugin_function(name: str, functions: Functions) -> Callable[..., Any]:
    if name not in functions:
        raise DataError(f"no `--plugin` has a function `{name}`{suggestion(name, functions)}")
    return functions[name]


def _options(settings: Sequence[str]) -> dict[str, Any]:
    options = {}
    for setting in settings:
        name, equals, value = map(str.strip, setting.partition("="))
        if not equals or name in ("examples", "common", "method", "seed", "progress", "self"):
            raise DataError(f"`--option {setting}` needs an option of the method, as in `C=5`")
        if name in ("dev", "unlabeled", "binary", "feedback"):
            raise DataError(f"`{name}` has a flag of its own: `--{name} {value}`")
        try:
            options[name] = json.loads(value if value.startswith("{") else value.lower())
        except ValueError:
            options[name] = _number_or_text(value)
    return options


def _number_or_text(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _without_gold(columns: str, model: Model) -> str:
    """Unlabelled sentences need not have the last columns, where those are gold values."""
    unread = {"_", "...", *(variable.name for variable in context_of(model).program.variables)}
    entries = columns.split(",")
    while entries and entries[-1].partition(":")[0].strip() in unread:
        entries.pop()
    return ",".join([*entries, "..."])


def _examples(inputs: Inputs, usual: str, first: int | None) -> list[Record]:
    if inputs.data is None and not inputs.tables:
        raise DataError("DATA is missing: name a file of examples")
    records = _sound(islice(inputs.records(usual), first))
    if (corpus := inputs.corpus) and corpus.part != "all":
        files = counted(len(corpus.used), "file") if corpus.used[1:] else corpus.used[0].name
        say(f"read the {corpus.part} part of {inputs.data}, from {files}", err=True)
    return records


def _sound(found: Iterator[Record]) -> list[Record]:
    records = []
    for record in found:
        if record.error is not None:
            raise record.error
        records.append(Record(record.path, record.line, record.data))
    return records


def _instances(records: Sequence[Record]) -> list[Any]:
    return [record.data for record in records]


@contextmanager
def _naming_lines(files: Mapping[str, Sequence[Record]]) -> Iterator[None]:
    """Show an error that names one example at that example's file and line."""
    from ccm.learn.examples import ExampleError

    try:
        yield
    except ExampleError as error:
        raise DataError(shared.located(files[error.source][error.number], error)) from None


@contextmanager
def _holding_alarms() -> Iterator[list["BrokenGold"]]:
    """Keep the warning that most gold breaks the rules, which the epochs' lines would bury."""
    from ccm.learn.broken_gold import BrokenGold

    held: list[BrokenGold] = []
    show = warnings.showwarning

    def hold(message: Warning | str, *rest: Any, **named: Any) -> None:
        if isinstance(message, BrokenGold):
            held.append(message)
        if not isinstance(message, BrokenGold) or message.are_skipped:  # Then epochs are to come.
            show(message, *rest, **named)

    with warnings.catch_warnings():
        warnings.showwarning = hold
        yield held


@contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    """A callback that prints remarks on standard error, with a bar if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Bar(
        console=console, transient=True, disable=not sys.stderr.isatty(), redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(step: "Progress") -> None:
            bar.update(task, description=plain(step.stage), completed=step.done, total=step.total)
            if step.remark:
                say(f"{step.stage}: {step.remark}", err=True)

        yield show
