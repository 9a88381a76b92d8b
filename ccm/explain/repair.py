"""The coherent answer nearest to a given one, and the rules behind each change."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ccm.data.sets import Instance
from ccm.errors import SolverError, escaped
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import batch, checking, variants
from ccm.inference.entries import entries_of
from ccm.language.check.program import Constraint, Input, Program, Var

_LONGEST_SHOWN = 80


@dataclass(frozen=True)
class Change:
    """A field that a repair takes from its `old` value to a `new` one."""

    field: str
    """Its path, such as `customer.tier`, or an entry such as `tag[3]`."""
    old: Any
    new: Any
    rules: tuple[str, ...]
    """Those that the repaired answer would break if this change alone were undone."""
    text: str
    """All that as a sentence."""


@dataclass(frozen=True)
class Repair:
    """As a string, it is the changes in words, a line for each."""

    answer: Any
    """None if no answer keeps the rules."""
    changes: tuple[Change, ...] = ()
    _json: Any = field(default=None, repr=False, compare=False)
    _obstacle: str = field(default="", repr=False, compare=False)

    @property
    def feasible(self) -> bool:
        """Whether there is an `answer`."""
        return self.answer is not None

    def __str__(self) -> str:
        if not self.feasible:
            return f"No change can make this answer keep every rule.{self._obstacle}"
        return "\n".join(each.text for each in self.changes) or "The answer needs no change."

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, whose `status` is `unchanged`, `repaired` or `infeasible`."""
        if not self.feasible:
            return {"status": "infeasible", "text": str(self)}
        changes = [vars(each) | {"rules": list(each.rules)} for each in self.changes]
        status = "repaired" if changes else "unchanged"
        return {"status": status, "answer": self._json, "changes": changes}


def shown(value: Any) -> str:
    """As JSON on one line, cut short if it is long."""
    text = escaped(json.dumps(value, ensure_ascii=False, default=str))
    return text if len(text) <= _LONGEST_SHOWN else text[: _LONGEST_SHOWN - 1] + "…"


class Reasons:
    """Finds and words the rules that an answer breaks, beyond those that the `kept` one does.

    `facts` has, by the model's names, each single value with what to call it.
    """

    def __init__(
        self,
        context: Context,
        data: Instance,
        facts: Mapping[str, tuple[str, Any]],
        kept: Values | None = None,
    ) -> None:
        self.context, self.data, self.facts = context, data, facts
        self.known = {} if kept is None else self._counts(kept)

    def _counts(self, values: Values) -> dict[tuple[Constraint, bool], int]:
        found = checking.breaches(self.context, values, self.data)
        return {(rule, hard): n for rule, n, hard in found if hard or rule.priority is not None}

    def broken(self, values: Values) -> list[Constraint]:
        counts = self._counts(values).items()
        return list(dict.fromkeys(key[0] for key, n in counts if n > self.known.get(key, 0)))

    def words(self, rules: list[Constraint], changed: str = "") -> str:
        quoted = [
            f"the rule {f'{rule.name} ' if rule.name else ''}`{_formula(rule)}`" for rule in rules
        ]
        read = {u.name for rule in rules for u in rule.formula.uses if isinstance(u, Input | Var)}
        facts = [
            f"{title} is {shown(value)}"
            for name, (title, value) in self.facts.items()
            if name in read and title != changed
        ]
        return " and ".join(quoted) + (f", where {' and '.join(facts)}" if facts else "")

    def change(self, title: str, old: Any, new: Any, undone: Values) -> Change:
        rules = self.broken(undone)
        cause = f", to keep {self.words(rules, title)}" if rules else ""
        text = f"Change {title} from {shown(old)} to {shown(new)}{cause}."
        return Change(title, old, new, tuple(rule.title for rule in rules), text)

    def failure(self, values: Values) -> Repair:
        rules = self.broken(values)
        return Repair(None, _obstacle=f" It breaks {self.words(rules)}." if rules else "")


def _formula(rule: Constraint) -> str:
    return escaped(rule.span.text.partition(":")[2].strip())


def nearest(context: Context, data: Instance, given: Values | None) -> Values | None:
    """The best answer of a variant, which has one unless the rules cannot hold."""
    result = variants.solve(context, data, given)
    if result.status not in ("optimal", "infeasible"):
        raise SolverError("the solver could not prove that no repair has fewer changes")
    return result.values if result.status == "optimal" else None


def rewarding(program: Program) -> Program:
    return variants.with_rewards(variants.without_objective(program))


def repair(context: Context, values: Values, data: Instance, given: Values | None) -> Repair:
    """For any model. Each entry of a variable counts as one field."""
    checking.breaches(context, values, data)  # For its errors.
    plain = variants.variant(context, "rules", variants.without_objective)
    data = batch.shared_data(context, variants.with_sets(context, data, values, is_whole=True))
    arrays, instance = entries_of(plain, batch.prepare(plain, [data], None)[0])
    old = {each: each.positions(values.get(each.name)) for each in arrays}
    rewards = {
        variants.reward_key(each.name): each.nested(
            np.where(np.arange(each.width) == old[each][:, None], 0.0, -1.0).tolist()
        )
        for each in arrays
    }
    rewarded = variants.variant(context, "repair", rewarding)
    found = nearest(rewarded, {**instance, **rewards}, given)
    facts = {
        name: (name, value)
        for name, declared in context.program.declarations.items()
        if isinstance(declared, Input | Var) and not declared.index.binders
        if (value := ((found or values) if isinstance(declared, Var) else instance).get(name))
        is not None
    }
    reasons = Reasons(context, instance, facts, found)
    if found is None:
        return reasons.failure(values)
    changes = []
    for each in arrays:
        new = each.positions(found[each.name])
        entries = [each.members[position] for position in new.tolist()]
        for k in (new != old[each]).nonzero()[0].tolist():
            before = each.members[old[each][k]]
            undone = {**found, each.name: each.nested([*entries[:k], before, *entries[k + 1 :]])}
            changes.append(reasons.change(each.place(k), before, entries[k], undone))
    return Repair(found, tuple(changes), found)
