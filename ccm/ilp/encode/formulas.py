"""One row of a ground expression as text, with its bound values filled in."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ccm.data import ragged
from ccm.errors import show
from ccm.ground.evaluate.nodes import Apply, Const, Merge, Node, Pick, Read, Reduce
from ccm.ilp.encode.columns import VariableColumns

_IF, _IFF, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _MINUS, _ATOM = range(10)
_INFIX = {"iff": ("<->", _IFF), "or": ("or", _OR), "and": ("and", _AND), "+": ("+", _SUM)}
_INFIX |= {"==": ("==", _COMPARISON), "same": ("==", _COMPARISON), "<=": ("<=", _COMPARISON)}
_INFIX |= {sign: (sign, _PRODUCT) for sign in ("*", "/", "//", "%")}
_OPPOSITES = {"==": "!=", "same": "!=", "<=": ">"}
_MIRRORED = {"<=": ">=", ">": "<"}
_OF_NOTHING = {"and": "true", "or": "false", "+": "0"}


@dataclass(frozen=True)
class _Text:
    text: str
    binding: int = _ATOM

    def inside(self, binding: int) -> str:
        return self.text if self.binding > binding else f"({self.text})"


def spell_formula(node: Node, row: int, columns: VariableColumns) -> str:
    """Such as `tag[1] == B or not keep[2]`."""
    return _spell(node, row, columns).text


def _spell(node: Node, row: int, columns: VariableColumns) -> _Text:
    match node:
        case Const():
            values = ragged.full(node.constant, node.size)
            return _Text(show(columns.domains.symbols.item(values, row)))
        case Read():
            return _Text(columns.name(node.ids[row]))
        case Merge():
            part, places = next(each for each in zip(node.parts, node.rows) if row in each[1])
            return _spell(part, int((places == row).argmax()), columns)
        case Reduce():
            return _call(node.name, [_spell(node.body, k, columns) for k in _owned(node, row)])
        case Pick():
            *ways, (_, result) = [
                [_spell(child, k, columns) for child in node.children] for k in _owned(node, row)
            ]
            for way in reversed(ways):
                result = _call("if", [*way, result])
            return result
    assert isinstance(node, Apply)
    return _operation(node, row, columns)


def _owned(node: Reduce | Pick, row: int) -> range:
    return range(*node.owners.searchsorted([row, row + 1]))


def _operation(node: Apply, row: int, columns: VariableColumns) -> _Text:
    first, sign = node.arguments[0], node.name
    if sign == "not" and isinstance(first, Apply) and first.name == "not":
        return _spell(first.arguments[0], row, columns)
    if sign == "not" and isinstance(first, Apply) and first.name in _OPPOSITES:
        node, sign = first, _OPPOSITES[first.name]
    if sign not in (*_INFIX, "!=", ">", "not", "neg", "if", "abs") and node.span:
        # The span of the `in` inside `not in` is that of the whole.
        text = re.sub(r"\bnot\s+in\b|∉", "in", node.span.text) if sign == "in" else node.span.text
        return _Text(text, _COMPARISON if sign == "in" else _ATOM)
    parts = [_spell(argument, row, columns) for argument in node.arguments]
    if sign in _MIRRORED and isinstance(node.arguments[0], Const):
        sign, parts = _MIRRORED[sign], parts[::-1]
    return _call(sign, parts)


def _call(name: str, parts: list[_Text]) -> _Text:
    if name in _OF_NOTHING and len(parts) < 2:
        return parts[0] if parts else _Text(_OF_NOTHING[name])
    if name == "not":
        return _Text(f"not {parts[0].inside(_COMPARISON)}", _NOT)
    if name == "neg":
        return _Text(f"-{parts[0].inside(_MINUS)}", _MINUS)
    if name == "if":
        return _Text("if {} then {} else {}".format(*(part.text for part in parts)), _IF)
    if name.isidentifier() and name not in _INFIX:
        return _Text(f"{name}({', '.join(part.text for part in parts)})")
    sign, binding = _INFIX.get(name, (name, _COMPARISON))
    first, *rest = (part.inside(_AND if binding == _OR else binding) for part in parts)
    for text in rest:
        first += f" - {text[1:]}" if sign == "+" and text[0] == "-" else f" {sign} {text}"
    return _Text(first, binding)
