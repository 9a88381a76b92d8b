"""A formula's rows, over the session's variables and data."""

from __future__ import annotations

from dataclasses import replace

from ccm.cli.repl.session import State
from ccm.explain.rules import formula_rows
from ccm.explain.rules.reading import declare_booleans, read_formula
from ccm.explain.typing_back import quote_members
from ccm.inference.batch import as_errors
from ccm.language.check.program import Var
from ccm.language.check.scope import Scope
from ccm.language.check.statements import Checker
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_formula
from ccm.model import context_of


def rows_of(state: State, formula: str) -> str:
    """Undeclared names are Booleans, for this formula only."""
    context = context_of(state.model)
    program, checker = context.program, Checker(context.program.limits)
    checker.scope = Scope(program.limits, program.declarations)
    with as_errors():
        node = parse_formula(source := Source.of(formula))
        formula = quote_members(context, source.text, [node], state.instance, None)
        declare_booleans(checker, parse_formula(Source.of(formula)))
        declared = checker.scope.declared
        used = read_formula(replace(program, declarations=declared), formula).formula.uses
    # The other variables may need data that is not there yet.
    needed = {n: each for n, each in declared.items() if each in used or not isinstance(each, Var)}
    context = replace(context, program=replace(program, declarations=needed))
    context.warned.update(declared)
    rows = formula_rows(context, formula, state.instance)
    assumed = [name for name in declared if name not in program.declarations]
    if assumed and program.variables:
        return f"{rows}\n\nnot declared, so taken as Boolean: {', '.join(assumed)}"
    return rows
