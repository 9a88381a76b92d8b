"""What a formula becomes: `ccm.linearize`, and what `ccm rule` and the REPL show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ccm.data.sets import Instance
from ccm.explain.rules.reading import read_formula, read_inequality, read_rule
from ccm.ground.build import GroundTemplate
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.variables import declare_variables
from ccm.ilp import display
from ccm.ilp.encode.encoder import Encoder
from ccm.ilp.program import ILP, encoded
from ccm.inference import batch
from ccm.inference.pipeline import narrowed
from ccm.language.check.program import Constraint
from ccm.render.paragraphs import as_text


def linearize(text: str) -> ILP:
    """The ILP of a formula, such as `a -> b or c`.

    Undeclared names are Booleans. Declarations may come first, as in
    `var n: 0..9; a -> n >= 3`.
    """
    return ILP(Rule(text).problem)


def formula_rows(
    context: Context, text: str, data: Instance | None = None, common: Instance | None = None
) -> str:
    """The rows and helpers of a formula over a model's variables. It reads no scores."""
    with batch.as_errors():
        # Without its trained tables, the model predicts nothing for the data.
        instances = batch.prepare(replace(context, trained=None), [data or {}], common)
        (problem,) = _ground(context, instances, [read_formula(context.program, text)])
    listing = encoded(Encoder(problem, stands_alone=True), everything=False)
    sections = [each for each in listing.sections if each.origin.kind in ("constraint", "cliques")]
    if not sections:
        return "no rows: it always holds"
    return as_text(display.rule_paragraphs(listing, sections))


class Rule:
    """A formula with its declarations, and the inequalities that a user proposes for it."""

    def __init__(self, text: str, proposed: Sequence[str] = ()) -> None:
        with batch.as_errors():
            checker = read_rule(text)
            program = checker.program()
            self.problem = narrowed(batch.ground_safely(Context(program, {}, None), [{}]))[0]
            self.variables = program.variables
            self.hard_rules = [each for each in program.constraints if not each.is_soft]
            self.inequalities = [read_inequality(checker, each) for each in proposed]
        self._context = Context(checker.program(), {}, None)
        self.own_helpers = [v.name for v in self._context.program.variables[len(self.variables) :]]
        """The names that only the inequalities use."""

    def both_problems(self) -> list[Problem]:
        """The hard rules and the inequalities, over the same numbering of variables."""
        return _ground(self._context, [{}], self.hard_rules, self.inequalities)


def _ground(
    context: Context, instances: Sequence[Instance], *groups: Sequence[Constraint]
) -> list[Problem]:
    """A problem for each group of rules, with nothing else of the model but its variables."""
    grounder = Grounder(context, instances)
    grounder.variables, grounder.domains = declare_variables(grounder)
    problems = []
    for rules in groups:
        template = GroundTemplate(grounder)
        template.add(rules)
        problems.append(template.problem())
    return problems
