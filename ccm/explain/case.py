"""One instance, ground so that each of its rules can be looked at alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ccm.constraints import GlobalConstraint
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMError
from ccm.explain.findings import GroundRule, Worded, one_line
from ccm.explain.wording import Wording
from ccm.ground.blocks import Block, Origin
from ccm.ground.build import GroundTemplate, Values, read_values, start_template
from ccm.ground.context import Context
from ccm.ground.evaluate.nodes import Const, Node, Read
from ccm.ground.expressions import Grounder
from ccm.ground.problem import Problem
from ccm.ground.unary import UnaryScores, fold
from ccm.ground.variables import VariableArray
from ccm.inference import batch
from ccm.inference.evaluation import evaluate
from ccm.language.source import Span


@dataclass(frozen=True, eq=False)
class Case:
    """A ground problem of one instance, with what is needed to put its rows in words."""

    template: GroundTemplate
    tables: Sequence[Array]
    """One for each of the template's score sites."""
    problem: Problem
    question: Span | None = None
    """The statement that `why_not` added."""

    @cached_property
    def local(self) -> tuple[UnaryScores, list[Block]]:
        """The unary scores without soft rules, and the scores over several variables."""
        problem = self.problem
        scores = [
            block for block in problem.materialised if not (block.is_hard or block.is_soft_rule)
        ]
        return fold(scores, list(problem.variables.values()), problem.domains)

    @cached_property
    def wording(self) -> Wording:
        """The instance's words."""
        return Wording(self.template.grounder)

    def worded(self, variable: int, chosen: int, other: int) -> Worded:
        """A ground variable with two of its options."""
        declared = self.problem.array_of(variable).declared
        values = (self.value(variable, option) for option in (chosen, other))
        entry = self.wording.entry(declared, self.locate(variable)[1])
        return Worded(entry, *(self.wording.value(declared.values, value) for value in values))

    def _place(self, variable: int) -> str:
        return self.wording.place(
            self.problem.array_of(variable).declared, self.locate(variable)[1]
        )

    def choice_of(self, values: Values) -> Array:
        """The option that a result's values take of each variable."""
        domains = self.problem.domains
        choice = np.zeros(len(domains), np.intp)
        for _, ids, chosen in read_values(self.problem.variables, [values], "the result"):
            choice[ids] = domains.option_of(ids, chosen.astype(np.int64))
        return choice

    def allows(self, choice: Array) -> bool:
        """Whether the choice keeps every hard rule."""
        return bool(evaluate(self.problem, choice).is_feasible[0])

    def locate(self, variable: int) -> tuple[str, tuple[Any, ...]]:
        """A ground variable's name and index."""
        array = self.problem.array_of(variable)
        slot = array.index.slots[variable - array.first]
        return array.declared.name, tuple(array.index.layout.locate(slot)[1])

    def value(self, variable: int, option: int) -> Any:
        """The value that an option stands for."""
        domains = self.problem.domains
        member = domains.pool.members[[domains.first[variable] + option]]
        return domains.symbols.item(member.astype(self.problem.array_of(variable).dtype), 0)

    def describe(self, block: Block, row: int, cost: float | None = None) -> GroundRule:
        """One row of a block, as the user would name it."""
        if block.origin.kind == "given":
            variable, (value,) = self._compared(block.node.take(np.array([row])))
            return GroundRule(
                "given", "given", f"{self._place(variable)} == {self.wording.typed(value)}"
            )
        if block.origin.kind == "domain":
            return self._domain(block, row)
        bindings = block.bindings(row, self.problem.domains.symbols)
        rule = statement_rule(block.origin, bindings, cost, self._clause_text(block))
        worded = self.wording.bindings(block.frame, bindings)
        return self._marked(block.origin, replace(rule, worded=worded))

    def _clause_text(self, block: Block) -> str | None:
        """Where a rule has several parts, the bound values alone do not say which is meant."""
        for rule in self.problem.program.constraints:
            if rule.span is block.origin.span and len(rule.clauses) + len(rule.globals) > 1:
                binder = block.frame and block.frame.binder
                own = (c for c in rule.clauses if (None, *c.loop.binders)[-1] is binder)
                return next((one_line(clause.formula.span) for clause in own), None)
        return None

    def describe_global(self, constraint: GlobalConstraint) -> GroundRule:
        """A global constraint, as the user wrote it."""
        written = [each for rule in self.problem.program.constraints for each in rule.globals]
        text = one_line(written[self.problem.global_constraints.index(constraint)].span)
        return self._marked(constraint.origin, statement_rule(constraint.origin, text=text))

    def _marked(self, origin: Origin, rule: GroundRule) -> GroundRule:
        if origin.span is not self.question:
            return rule
        return replace(rule, kind="question", name="question", line=None)

    def _domain(self, block: Block, row: int) -> GroundRule:
        if isinstance(block.node, Const):
            text = f"the set of `{block.origin.name}` is empty"
            return statement_rule(block.origin, text=text)
        variable, values = self._compared(block.node.take(np.array([row])))
        text = f"{self._place(variable)} in {{{', '.join(map(self.wording.typed, values))}}}"
        origin = self._shrinking_meso(self.problem.array_of(variable))
        return statement_rule(origin, text=text)

    def _shrinking_meso(self, array: VariableArray) -> Origin:
        meso = next(
            meso
            for meso in self.problem.program.mesos
            if meso.domains != 0 and any(array.declared in each.uses for each in meso.members)
        )
        return Origin("domain", meso.name, meso.span)

    def _compared(self, node: Node) -> tuple[int, list[Any]]:
        """The one variable of a node, and the constants that it is compared with."""
        read = next(part for part in node.walk() if isinstance(part, Read))
        constants = next(part for part in node.walk() if isinstance(part, Const))
        return int(read.ids[0]), self.problem.domains.symbols.unpack(constants.constant)


def statement_rule(
    origin: Origin,
    bindings: dict[str, Any] | None = None,
    cost: float | None = None,
    text: str | None = None,
) -> GroundRule:
    """A grounding of the origin's statement, with that statement's text by default."""
    span = origin.span
    assert span
    if text is None:
        text = one_line(span)
        text = text.partition(":")[2].strip() if origin.kind == "constraint" else text
    path = span.source.path
    return GroundRule(origin.kind, origin.name, text, path, span.line, bindings or {}, cost)


def ground_case(
    context: Context,
    data: Instance | None,
    common: Instance | None,
    given: Values | None,
    shrink: bool = False,
) -> Case:
    """Without `shrink`, mesos' domains are rules, if the model allows it."""
    instances = batch.prepare(context, [{} if data is None else data], common)
    try:
        template = start_template(Grounder(context, instances), shrink)
        template.add([*context.program.terms, *context.program.constraints])
        tables = [site.read_table(instances) for site in template.sites]
        return Case(template, tables, template.problem_with(tables, [given]))
    except CCMError:
        # A table or an index may make sense over the shrunk domains only.
        if shrink or not context.program.mesos:
            raise
        return ground_case(context, data, common, given, shrink=True)
