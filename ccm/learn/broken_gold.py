"""Gold that mostly breaks a hard rule, which is a fault of the set-up and no slip of annotation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ccm.data import labels, schemes
from ccm.data.containers import frozen, opened
from ccm.data.sets import Instance
from ccm.errors import CCMWarning
from ccm.language import tags
from ccm.language.check.program import Constraint, Named, Program, Var
from ccm.learn.tagging import taggings

_EXAMPLES_READ = 2000


class BrokenGold(CCMWarning):
    """The gold of most training examples breaks a hard rule."""

    are_skipped = False


def is_most(breaking: int, examples: int) -> bool:
    return 2 * breaking > examples


def likely_cause(program: Program, examples: Sequence[Instance], title: str) -> str:
    """Why the gold of these examples breaks the rule with this title, and what to do."""
    rule = next(each for each in program.constraints if each.title == title)
    examples = examples[:: 1 + len(examples) // _EXAMPLES_READ]
    sequences = [v for v in program.variables if len(v.index.binders) == 1]
    causes = [_tag_cause(program, examples, v, title) for v in sequences if v in rule.formula.uses]
    causes += [_tree_cause(each.variable, each.operator) for each in rule.globals]
    cause = next(filter(None, causes), None) or _usual_cause(rule)
    return f"likely cause: {cause} (`ccm check MODEL DATA` shows where the gold breaks it)"


def _usual_cause(rule: Constraint) -> str:
    remedy = "remove it" if rule.globals else "soften it with `penalty learned`"
    return (
        f"the annotation has another convention than `{rule.title}`, such as swapped labels or "
        f"columns, or positions that count from elsewhere; mend the data or the rule, or {remedy}"
    )


def _tag_cause(
    program: Program, examples: Sequence[Instance], variable: Var, title: str
) -> str | None:
    gold = [_gold(example, variable) for example in examples]
    seen = {label for own in gold for label in own if label is not None}
    if not all(map(schemes.is_tag, seen)) or not any(tags.read(x).role == "I" for x in seen):
        return None
    shown = schemes.scheme_of(sorted(seen), gold).scheme
    for tagging in taggings(program):
        name = tagging.scheme.name
        stated = opened(examples[0].get(name))
        if variable in tagging.variables and isinstance(stated, str):
            if stated != shown:
                return f"the gold is in {shown}, but `{name}` is {stated}; give `{shown}`, or none"
            break
    else:
        if shown in ("IO", "IOB1"):
            return (
                f"the gold is in {shown}, where a span starts with I, and `{title}` is for another "
                f"scheme; convert it, as with `--columns word,{variable.name}:BIO`"
            )
    if any(len(schemes.spans(own)) > len(schemes.strict_spans(own, shown)) for own in gold):
        return f"the gold is no well-formed {shown}, as when schemes are mixed or tokens reordered"
    return (
        None if shown == "BIO" else f"the gold is in {shown}, and `{title}` is for another scheme"
    )


def _tree_cause(variable: Var, operator: str) -> str | None:
    if operator == "projective":
        return "the gold has arcs that cross; remove `projective`, or make the trees projective"
    if operator == "tree":
        return (
            f"the gold of `{variable.name}` numbers the words otherwise than the model does, as "
            "from 0 and not from 1, or marks the root otherwise"
        )
    return None


def _gold(example: Instance, variable: Var) -> list[Any]:
    """Its values, with names for integer labels."""
    values = frozen(example.get(variable.name))
    values = list(values.values()) if isinstance(values, Mapping) else values
    declared = variable.values.declaration if isinstance(variable.values, Named) else None
    names = opened(example.get(declared.name)) if declared else None
    if not isinstance(values, list | tuple):
        return []
    if isinstance(names, list) and labels.are_names(names):
        return [value if value in names else labels.named(value, names) for value in values]
    return list(values)
