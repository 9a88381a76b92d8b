"""The options that commands share, and the helpers that turn them into a model, data and files."""

from __future__ import annotations

import dataclasses
import importlib
import os
import runpy
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from ccm.corpora.reading import READERS
from ccm.data.files import ENCODING as ENCODING
from ccm.data.text import Record
from ccm.errors import CCMError, CCMWarning, show, suggestion
from ccm.language.check.program import Extern
from ccm.language.check.statements import read_source
from ccm.limits import Limits
from ccm.model import Functions, Model, context_of, load, remake, sources_of, with_source
from ccm.render.writing import check_writable as check_writable

ModelArgument = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A .ccm file, a saved model, a JSON Schema or a ready model's name."
    ),
]
DataArgument = Annotated[
    str | None,
    typer.Argument(metavar="DATA", help="JSON, CoNLL, CSV, TSV or Parquet; - is standard input."),
]
CommonOption = Annotated[
    str | None, typer.Option("--common", metavar="FILE", help="JSON that all instances share.")
]
ColumnsOption = Annotated[
    str | None,
    typer.Option("--columns", metavar="NAMES", help="The file's columns, as in word,_,tag."),
]
ReaderOption = Annotated[
    str | None,
    typer.Option("--reader", metavar="NAME", help=f"The format of DATA: {', '.join(READERS)}."),
]
PartOption = Annotated[
    str | None,
    typer.Option("--part", metavar="NAME", help="The corpus's part: train, dev, test or all."),
]
FirstOption = Annotated[
    int | None, typer.Option("--first", min=1, metavar="N", help="Use only the first N examples.")
]
RenameOption = Annotated[
    list[str] | None,
    typer.Option(
        "--rename", metavar="OLD=NEW", help="A key's name in the model, as in tokens=word."
    ),
]
TableOption = Annotated[
    list[str] | None,
    typer.Option("--table", metavar="NAMES=FILE", help="A table that fills these sets and arrays."),
]
EncodingOption = Annotated[
    str,
    typer.Option(
        "--encoding", metavar="NAME", show_default=False, help="The data's encoding, if not UTF-8."
    ),
]
PluginOption = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE_OR_MODULE", help="Python code to run for the externs."),
]
LimitOption = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="NAME=VALUE", help="Change a limit, as in max_cells=1e8."),
]
GivenOption = Annotated[
    str | None,
    typer.Option("--given", metavar="FILE_OR_JSON", help="Values to which variables are fixed."),
]
SolverOption = Annotated[
    str,
    typer.Option("--solver", metavar="NAME", help="auto, highs, cpsat, scip, cbc or pulp:NAME."),
]
TimeLimitOption = Annotated[
    float | None, typer.Option("--time-limit", metavar="SECONDS", help="For each instance.")
]
RelaxOption = Annotated[
    bool,
    typer.Option("--relax", help="Where the hard rules cannot all hold, break as few as possible."),
]
StagesOption = Annotated[
    str | None,
    typer.Option(
        "--stages", metavar="NAMES", help="Take the variables in turn, as in ent,rel or a+b,c."
    ),
]
RulesOption = Annotated[
    str | None, typer.Option("--rules", metavar="FILE", help="Statements to add to the model.")
]
StrictOption = Annotated[
    bool | None,
    typer.Option(
        "--strict/--no-strict",
        show_default=False,
        help="Refuse keys that the model does not take. It is on for a model from a schema.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_model(
    model: str,
    plugins: Sequence[str] | None = None,
    limits: Sequence[str] | None = None,
    rules: str | None = None,
    strict: bool | None = None,
) -> Model:
    """The model, with `--plugin`, `--limit`, `--rules` and `--strict` applied."""
    loaded = with_rules(load(model, limits=_limits(limits or ())), rules)
    if strict is not None and strict != (context_of(loaded).keys is not None):
        loaded = remake(loaded, strict=strict)
    if os.path.isfile(model) and not any(source.text.strip() for source in sources_of(loaded)):
        warnings.warn(f"{model} is empty", CCMWarning, stacklevel=2)
    return with_functions(loaded, plugin_functions(plugins or ()))


def with_rules(model: Model, path: str | None) -> Model:
    return model if path is None else with_source(model, read_source(path))


def plugin_functions(plugins: Sequence[str]) -> Functions:
    """Run the plugins, and give their functions. A second call would run their files again."""
    offered = {name: value for plugin in plugins for name, value in _run_plugin(plugin).items()}
    return {name: value for name, value in offered.items() if callable(value)}


def with_functions(model: Model, offered: Functions) -> Model:
    """The model with those of the functions that its `extern`s name."""
    program = context_of(model).program
    externs = [name for name, each in program.declarations.items() if isinstance(each, Extern)]
    functions = {name: offered[name] for name in externs if name in offered}
    return remake(model, functions=functions) if functions else model


def _run_plugin(plugin: str) -> dict[str, Any]:
    """A plugin's names. As for a script, modules beside it can be imported."""
    is_file = plugin.lower().endswith(".py") or os.path.isfile(plugin)
    sys.path.append(os.path.abspath(os.path.dirname(plugin) if is_file else ""))
    try:
        return runpy.run_path(plugin) if is_file else vars(importlib.import_module(plugin))
    except Exception as error:
        message = f"cannot load this plugin: {type(error).__name__}: {error}"
        raise CCMError(message, path=plugin) from None


def _limits(settings: Sequence[str]) -> Limits:
    names = [field.name for field in dataclasses.fields(Limits)]
    changed = {}
    for setting in settings:
        name, _, value = map(str.strip, setting.partition("="))
        if name not in names:
            hint = suggestion(name, names) or f"; the limits are {', '.join(names)}"
            raise CCMError(f"there is no limit `{name}`{hint}")
        try:
            changed[name] = int(float(value))
        except (ValueError, OverflowError):
            changed[name] = 0
        if changed[name] < 1:
            raise CCMError(f"`--limit {setting}` needs a positive number, as in `{name}=1e8`")
    return Limits(**changed)


def title_of(record: Record, name: object) -> str:
    """What to call one of several instances, whose `id` is `name`."""
    return f"line {record.line}" if name is None else f"id {show(name)}"


def located(record: Record, message: object) -> str:
    """The message after the record's file and line."""
    return f"{record.path}:{record.line}: {message}" if record.line else str(message)


def check_page(html: str | None, output: str | None = None) -> None:
    """Raise unless `--html` has a file to itself."""
    if html == "-":
        raise CCMError("`--html` needs a file's name")
    if html and output and os.path.realpath(html) == os.path.realpath(output):
        raise CCMError("`--html` and `-o` name the same file", path=html)


def refuse_overwriting(output: str | None, *inputs: str | None) -> None:
    """Raise if the output is one of the files that the command reads."""
    if output is not None and os.path.isfile(output):
        for path in filter(None, inputs):
            if os.path.isfile(path) and os.path.samefile(path, output):
                raise CCMError("the output would replace an input; name another file", path=output)
