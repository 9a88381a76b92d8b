"""The text of a model's `show` statements, for one instance."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ccm.data import ragged
from ccm.data.sets import Instance
from ccm.errors import CCMError, show
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.frame import Frame
from ccm.language.check.program import Aggregate, Bound, Call, Entry, Expr, Input, Show
from ccm.language.check.shows import OBJECTIVE
from ccm.result import Result

Shown = dict[str, list[str]]
"""The lines of each `show`, by its name."""


def shown(context: Context, instance: Instance, result: Result) -> Shown:
    """What the model shows of a result. The instance has been through `batch.prepare`."""
    statements = [each for each in context.program.shows if each.members is None]
    if result.objective is None or not statements:
        return {}
    answer = {} if OBJECTIVE in context.program.declarations else {OBJECTIVE: result.objective}
    grounder = Grounder(context, [{**instance, **answer, **result.values}])
    found: Shown = {}
    for statement in statements:
        if texts := [text for _, text in lines(grounder, statement)]:
            found.setdefault(statement.name, []).extend(texts)
    return found


def as_lines(found: Shown) -> Iterator[str]:
    """Each name with its line beside it, or with its lines under it."""
    for name, texts in found.items():
        cleaned = [" ".join(text.splitlines()) for text in texts]
        if len(cleaned) == 1:
            yield f"{name}: {cleaned[0]}".rstrip()
        else:
            yield from (f"{name}:", *(f"  {text}" for text in cleaned))


def lines(grounder: Grounder, statement: Show) -> list[tuple[Any, str]]:
    """The text for each round of the statement's loop, with the last binder's member.

    The answer stands whether or not it can be worded. So there are none if the data lacks an input
    that they read, and any other fault is a warning.
    """
    instance = grounder.instances[0]
    used = {each for expr in (*statement.loop.expressions, *statement.pieces) for each in expr.uses}
    inputs = (each for each in used if isinstance(each, Input) and each.default is None)
    if any(instance.get(each.name) is None for each in inputs):
        return []
    grounder = grounder.for_statement(f"`show {statement.name}`", statement.span)
    try:
        frame = _expanded(grounder, statement)
        pieces = _joined(grounder, statement, statement.pieces, frame)
    except CCMError as error:
        message = f"line {statement.span.line}: cannot show `{statement.name}`: {error.message}"
        grounder.context.warn_once(statement, message)
        return []
    texts = (statement.separator.join(filter(None, row)) for row in pieces)
    return list(zip(grounder.symbols.unpack(frame.column(frame.binder)), texts))


def _expanded(grounder: Grounder, statement: Show) -> Frame:
    loop = statement.loop
    return grounder.expand(loop, grounder.root) if loop.binders else grounder.root


def _joined(
    grounder: Grounder, statement: Show, pieces: tuple[Expr, ...], frame: Frame
) -> list[list[str]]:
    """For each row of the frame, the texts of the pieces, with lists opened."""
    rows: list[list[str]] = [[] for _ in range(frame.size)]
    for piece in pieces if frame.size else ():
        if isinstance(piece, Aggregate) and piece.operator == "list":
            inner = grounder.expand(piece.loop, frame)
            parts, owners = _joined(grounder, statement, (piece.body,), inner), inner.rows_in(frame)
            for row in _order(grounder, statement, piece, inner):
                rows[owners[row]] += parts[row]
        elif isinstance(piece, Call) and piece.operator == "list":
            for texts, more in zip(rows, _joined(grounder, statement, piece.arguments, frame)):
                texts += more
        else:
            for texts, value in zip(rows, _values(grounder, piece, frame)):
                texts.append(_text(value))
    return rows


def _order(grounder: Grounder, statement: Show, piece: Aggregate, frame: Frame) -> list[int]:
    """The rows of a list. With `along`, those that the path from the first index visits."""
    if (array := statement.along) is None or not frame.size:
        return list(range(frame.size))
    (axis,), span = array.index.binders, statement.span
    nodes, node = (
        grounder.expand(array.index, grounder.root),
        Bound(span, axis.set.type.member, axis),
    )
    members = _values(grounder, node, nodes)
    successor = dict(
        zip(members, _values(grounder, Entry(span, array.type, array, (node,)), nodes))
    )
    steps: dict[Any, int] = {}
    at = members[0] if members else None
    while at in successor and at not in steps:
        steps[at], at = len(steps), successor[at]
    bound = grounder.symbols.unpack(frame.column(piece.loop.binders[0]))
    visited = (row for row, member in enumerate(bound) if member in steps)
    return sorted(visited, key=lambda row: steps[bound[row]])


def _values(grounder: Grounder, expr: Expr, frame: Frame) -> list[Any]:
    return grounder.symbols.unpack(ragged.full(grounder.constant(expr, frame), frame.size))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else value if isinstance(value, str) else show(value)
