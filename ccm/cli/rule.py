"""`ccm rule`."""

from typing import Annotated

import typer

from ccm.cli.terminal import say
from ccm.errors import CCMError


def rule(
    formula: Annotated[
        str,
        typer.Argument(
            metavar="FORMULA",
            help="Such as 'a -> b or c', after any declarations. Other names are Booleans.",
        ),
    ],
    check: Annotated[
        list[str] | None,
        typer.Option("--check", metavar="INEQUALITY", help="Test your own rows; repeat for each."),
    ] = None,
    table: Annotated[bool, typer.Option("--table", help="Show the truth table.")] = False,
    steps: Annotated[bool, typer.Option("--steps", help="Show the steps taken.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Show the rows in LaTeX too.")] = False,
    time_limit: Annotated[
        float, typer.Option("--time-limit", metavar="SECONDS", help="For each verification.")
    ] = 30.0,
) -> None:
    """Show and verify the inequalities that a formula becomes.

    With --check, exits with 0 if yours are equivalent to the formula, and otherwise with 1.

    A row may use `=`, `2a`, fractions, `sum` and `forall`, and a new name in it is a 0/1 helper.
    With helpers, the comparison of relaxations may miss a difference. Only hard rules are verified.
    """
    from ccm.explain.rules import Rule
    from ccm.explain.rules.report import Report

    if not time_limit >= 0:
        raise CCMError(f"`--time-limit` must be a number of seconds, not {time_limit:g}")
    report = Report(Rule(formula, check or ()), time_limit)
    say(str(report.ilp))
    ours, text = report.verification()
    say(text)
    for is_wanted, part in (
        (steps, report.steps),
        (table, report.truth_table),
        (latex, report.ilp.to_latex),
    ):
        if is_wanted:
            say("\n" + part())
    if check:
        yours, text = report.check()
        say("\n" + text)
        raise typer.Exit(0 if yours.is_equivalent else 1)
    if ours.is_refuted:
        raise typer.Exit(1)
