"""`ccm compile`."""

from typing import Annotated

import typer

from ccm.cli import common as shared
from ccm.cli.inputs import Inputs, Options
from ccm.cli.terminal import say
from ccm.errors import CCMError, counted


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
    """Show or write the integer linear program for one instance."""
    if output is not None and not output.lower().endswith((".lp", ".mps")):
        raise CCMError("the output's name must end in .lp or .mps", path=output)
    loaded = shared.load_model(model, plugin, limit, rules)
    inputs = Inputs(loaded, model, data, common, Options(columns, encoding, reader, rename, table))
    ilp = loaded.compile(inputs.instance(), inputs.common, inputs.values(given), relax=relax)
    if output is None:
        say(str(ilp))
        return
    ilp.write(output)
    sizes = counted(ilp.num_variables, "variable"), counted(ilp.num_constraints, "constraint")
    say(f"{' and '.join(sizes)}; wrote {output}", err=True)
