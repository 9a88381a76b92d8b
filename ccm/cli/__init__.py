"""The `ccm` command. Each subcommand is a function in a module of its own."""

import gc
import io
import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from ccm.cli import check, compile, editing, explain, learning, models, repl, rule, schemas, solve
from ccm.cli.terminal import reopen_closed_streams, reporting_faults, say

_COMMANDS: dict[str, Callable[..., None]] = {
    "solve": solve.solve,
    "check": check.check,
    "compile": compile.compile_model,
    "explain": explain.explain,
    "repair": schemas.repair,
    "from-schema": schemas.from_schema,
    "schema": schemas.schema,
    "rule": rule.rule,
    "repl": repl.repl,
    "train": learning.train,
    "eval": learning.evaluate,
    "translate": learning.translate,
    "models": models.models,
    "fmt": editing.fmt,
    "lsp": editing.lsp,
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"ccm {version('ccm-lang')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Solve, explain and train constrained conditional models.

    Start with `ccm solve entity_relation`.
    """


def _app_with(names: Iterable[str]) -> typer.Typer:
    made = typer.Typer(
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich would take brackets, as in `tag[i]`, for markup.
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        made.command(name)(reporting_faults(_COMMANDS[name]))
    return made


app = _app_with(_COMMANDS)


def main() -> None:
    """Run the command line. Exits with 0 if solved, 1 if something is not, and 2 for a fault."""
    reopen_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Both save start-up time: imported modules are never garbage, and Typer prepares the options
    # of every command that it has, whichever one runs.
    gc.freeze()
    # Each line of data makes many lists and no cycles, so frequent collections would find nothing.
    gc.set_threshold(50_000)
    named = _COMMANDS.keys() & sys.argv[1:2]
    chosen = _app_with(named) if named else app
    try:  # Help and the version are printed outside any command.
        reporting_faults(lambda: chosen(prog_name="ccm"))()
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
