"""`ccm repl`."""

import sys
from typing import Annotated

import typer

from ccm.cli import common as shared
from ccm.cli.inputs import Options
from ccm.errors import CCMError


def repl(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A model to start from.")
    ] = None,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="Any data file.")] = None,
    common: shared.CommonOption = None,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Try formulas and rules, one at a time.

    `:help` lists the commands. An entry of several lines ends with an empty one, Ctrl-R searches
    the history, and Ctrl-C drops an entry or stops a command. `:save` writes the imports out, and
    fixed values as constraints, but no data or trained weights.

    In piped input, a statement takes the lines that are indented under it, or that start with a
    clause. A faulty entry changes nothing, not even the exit status.
    """
    from ccm.cli.repl.commands import run
    from ccm.cli.repl.entries import piped_entries
    from ccm.cli.repl.session import Session

    if "-" in (data, common, *(setting.rpartition("=")[2] for setting in table or ())):
        raise CCMError("standard input is for what you type; give the data as a file")
    session = Session(plugin, limit, Options(columns, encoding, reader, rename, table))
    session.start(model, data, common)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from ccm.cli.repl.prompt import typed_entries

        run(session, typed_entries(session))
    else:
        run(
            session, piped_entries(line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)
        )
