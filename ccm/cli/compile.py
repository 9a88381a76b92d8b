"""`ccm compile`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ccm.cli import common as shared
from ccm.cli.inputs import Inputs, Options
from ccm.cli.terminal import say
from ccm.errors import CCMError, counted

if TYPE_CHECKING:
    from ccm.ilp.program import ILP


def compile_model(
    model: shared.ModelArgument,
    data: shared.DataArgument = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .lp or .mps file.")
    ] = None,
    rules: shared.RulesOption = None,
    common: shared.CommonOption = None,
    given: shared.GivenOption = None,
    relax: shared.RelaxOption = False,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Show or write the integer linear program for the first instance."""
    if output is not None:
        check_name(output)
    loaded = shared.load_model(model, plugin, limit, rules)
    inputs = Inputs(loaded, model, data, common, Options(columns, encoding, reader, rename, table))
    ilp = loaded.compile(inputs.instance(), inputs.common, inputs.values(given), relax=relax)
    if output is None:
        say(str(ilp))
        return
    say(written(ilp, output), err=True)


def check_name(path: str) -> None:
    """Raise unless a program can be written under this name."""
    if not path.lower().endswith((".lp", ".mps")):
        raise CCMError("the output's name must end in .lp or .mps", path=path)


def written(ilp: "ILP", path: str) -> str:
    """Write the program, and give a line that says so."""
    ilp.write(path)
    sizes = counted(ilp.num_variables, "variable"), counted(ilp.num_constraints, "constraint")
    return f"{' and '.join(sizes)}; wrote {path}"
