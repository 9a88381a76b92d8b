"""Span tags in examples: the variables that hold them, and the scheme that their gold shows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ccm.data import labels, schemes
from ccm.data.containers import frozen, opened
from ccm.data.sets import Instance, members_read_off
from ccm.errors import DataError
from ccm.ground.context import Context
from ccm.language.check.program import (
    Axis,
    Bound,
    Call,
    Entry,
    Input,
    Learn,
    Loop,
    Named,
    Program,
    Score,
    Set,
    Var,
    arrays_indexed_by,
    spelled_out,
)
from ccm.language.tags import read


class Tagging(NamedTuple):
    """An input whose default is `scheme_of(tags)`, and the sequences over those tags."""

    scheme: Input
    tags: Set
    variables: list[Var]


def taggings(program: Program) -> Iterator[Tagging]:
    for declared in program.declarations.values():
        match declared:
            case Input(
                default=Call(operator="scheme_of", arguments=(Named(declaration=Set() as tags),))
            ) if not declared.index.binders:
                sequences = (v for v in program.variables if len(v.index.binders) == 1)
                own = [v for v in sequences if getattr(v.values, "declaration", None) is tags]
                yield Tagging(declared, tags, own)


def names_in_features(program: Program, examples: object) -> dict[str, list[str]]:
    """The sets of tags that a Hugging Face dataset names in its `ClassLabel` features."""
    features, found = getattr(examples, "features", None), {}
    if not isinstance(features, Mapping):
        return {}
    for _, tags, variables in taggings(program):
        for variable in variables:
            feature = getattr(features.get(variable.name), "feature", None)
            if names := getattr(feature, "names", None):
                found[tags.name] = list(names)
    return found


def gold_schemes(context: Context, examples: Sequence[Instance]) -> dict[str, str]:
    """For each scheme input, the scheme that the examples share. It warns if that is in doubt."""
    found = {}
    for tagging in taggings(context.program):
        name = tagging.scheme.name
        stated = [opened(example.get(name)) for example in examples]
        if None not in stated:
            if stated and isinstance(stated[0], str) and stated.count(stated[0]) == len(stated):
                found[name] = stated[0]
        elif names := _shared_labels(context.program, tagging, examples):
            lacking = [example for example, scheme in zip(examples, stated) if scheme is None]
            gold = (_tags(e.get(v.name), names) for e in lacking for v in tagging.variables)
            found[name], doubt = schemes.scheme_of(names, gold)
            if doubt:
                context.warn_once(doubt, doubt)
    return found


def start_scores(program: Program, sets: Mapping[str, Any]) -> Iterator[str]:
    """Statements that learn where spans start, which the tags of IO and IOB1 do not say.

    Those schemes leave a classifier of single tags free to change type inside a span, where under
    BIO the rule forbids it. A model that scores neighbouring tags together needs none. Beside
    `emit`, the added score is `emit_start`, with the same `learn` clause.
    """
    for scheme, tags, variables in taggings(program):
        has_tags = any(read(name).role == "I" for name in _listed(sets.get(tags.name)))
        if has_tags and sets.get(scheme.name) in ("IO", "IOB1"):
            yield from filter(None, (_start_score(program, v) for v in variables if v.outside))


def _start_score(program: Program, variable: Var) -> str:
    match [s for s in program.scores if any(variable in axis.expr.uses for axis in s.axes)]:
        case [
            Score(
                index=Loop(binders=[binder], is_filtered=False),
                axes=[Axis(expr=Entry(indices=[Bound()]))],
                learn=Learn(features=[_, *_], per=(), sample=None) as learn,
            ) as score
        ]:
            i, tag = binder.target, variable.name
            return (
                f"score {score.name}_start[{i} in {binder.set.span.text}] "
                f"on starts_span({tag}[{i}-1], {tag}[{i}])\n    {learn.span.text}\n"
            )
    return ""


def _shared_labels(
    program: Program, tagging: Tagging, examples: Sequence[Instance]
) -> Sequence[str]:
    """The set of tags, if all examples have the same. Grounding reports a faulty one."""
    tags = tagging.tags
    if tags.definition:
        return spelled_out(tags.definition) or ()
    arrays = arrays_indexed_by(tags, program)
    try:
        given = {id(e.get(tags.name)): e.get(tags.name) for e in examples}.values()
        sets = {frozen(members) for members in given if members is not None}
        lacking = (e for e in examples if e.get(tags.name) is None)
        sets |= {members_read_off(tags, arrays, example)[0] for example in lacking}
    except (DataError, TypeError):
        return ()
    if len(sets) > 1 or not isinstance(members := sets.pop(), tuple):
        return ()
    if tagging.variables and members and all(type(member) is int for member in members):
        raise DataError(
            f"the tags of `{tagging.variables[0].name}` are integers; give their names in order, "
            f'as in `"{tags.name}": ["O", "B-PER", "I-PER"]`'
        )
    return members if all(isinstance(member, str) for member in members) else ()


def _tags(gold: Any, names: Sequence[str]) -> list[str | None]:
    found = (tag if tag in names else labels.named(tag, names) for tag in _listed(gold))
    return [tag if isinstance(tag, str) else None for tag in found]


def _listed(values: Any) -> list[Any]:
    values = opened(values)
    values = list(values.values()) if isinstance(values, Mapping) else values
    return list(map(frozen, values)) if isinstance(values, list) else []
