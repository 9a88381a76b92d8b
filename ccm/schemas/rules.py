"""Rules as one writes them about JSON, rewritten for the declarations of the schema's model.

| Written | Becomes |
| --- | --- |
| `customer.tier` | `customer_tier` |
| `urgent in tags` | `tags[urgent]` |
| `level == none` | `level == "none"` if that is an option, and otherwise the test for null |
| `action == refund`, beside a field `refund` | `action == "refund"` |
| `stars > 3`, where `stars` may be null | `(stars != null and stars_value > 3)` |

So every test but `!=` and `not in` is false where its field is null. The length of the list `tags`
is `count(t in tags for t in Tags)`. `extend` and `why_not` take these forms too.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ccm.errors import ModelError, show, suggestion
from ccm.language.source import Source, Span
from ccm.language.syntax.parser import parse_model
from ccm.language.syntax.tree import Node
from ccm.schemas.fields import MISSING, Field
from ccm.schemas.text import Declarations, has_null

_TOKEN = re.compile(r"""\"[^"\n]*"|'[^'\n]*'|#.*|\w+(?:\.\w+)*""")
_TESTS = ("starts_with", "ends_with", "matches")
_NAMED = (
    *("constraint", "def", "call", "entry", "setting", "input", "var", "score"),
    *("data_set", "tuple_set", "defined_set"),
)
"""The nodes whose first part is a name, and no expression."""
_LEFT_ALONE = ("targets", "parameters", "learn", "meso", "extern", "import")

Guards = dict[str, None]
"""The formulas that say that no field of a comparison is null."""


def renamed(source: Source, names: Mapping[str, str]) -> Source:
    """`names` has the model's name for each other spelling of a field."""

    def name_for(token: re.Match[str]) -> str:
        start, dot, _ = token[0].partition(".")
        if token[0] not in names and dot and any(name.startswith(f"{start}.") for name in names):
            message = f"there is no field `{token[0]}`{suggestion(token[0], names)}"
            raise ModelError(message, Span(source, *token.span()))
        return names.get(token[0], token[0])

    return Source(_TOKEN.sub(name_for, source.text), source.path)


def rewritten(source: Source, declarations: Declarations) -> Source:
    text = source.text
    rewriter = _Rewriter(text, declarations)
    statements = [(each, rewriter.text(each, {})) for each in parse_model(source)]
    return Source(rewriter.spliced(0, len(text), statements), source.path)


class _Rewriter:
    def __init__(self, source: str, declarations: Declarations) -> None:
        self.source, self.declarations = source, declarations
        self.fields = {field.name: field for field in declarations.fields}

    def spliced(self, start: int, end: int, parts: list[tuple[Node, str]]) -> str:
        """That stretch of the source with new text for some nodes. All else keeps its line."""
        pieces = []
        for node, text in parts:
            lost = self.source.count("\n", node.span.start, node.span.end) - text.count("\n")
            pieces += [self.source[start : node.span.start], text, "\n" * lost]
            start = node.span.end
        return "".join(pieces) + self.source[start:end]

    def inside(self, node: Node, parts: list[tuple[Node, str]]) -> str:
        return self.spliced(node.span.start, node.span.end, parts)

    def field(self, node: Node) -> Field | None:
        return self.fields.get(node.value) if node.kind == "name" else None

    def text(self, node: Node, guards: Guards) -> str:
        if node.kind in _LEFT_ALONE or (node.kind == "axis" and self.field(node.value)):
            return self.inside(node, [])
        if field := self.field(node):
            return self.read(field, guards)
        if node.kind == "entry" and (array := self.field(node.value)) and array.kind == "list":
            parts = node.parts[1].parts
            return self.inside(node, [(each, self.index(array, each)) for each in parts])
        if node.kind == "comparison" and len(node.parts) == 3 and (test := self.test(node)):
            return test
        is_test = node.kind == "comparison" or (node.kind == "call" and node.value.value in _TESTS)
        # An `if` is how a rule gives null a meaning of its own.
        own: Guards = {} if is_test or node.kind == "if" else guards
        children = [c for c in node.children() if node.kind not in _NAMED or c is not node.value]
        text = self.inside(node, [(child, self.text(child, own)) for child in children])
        if not (is_test and own):
            return text
        if node.kind == "comparison" and node.parts[1].value in ("!=", "not in"):
            return f"(not ({' and '.join(own)}) or {text})"
        return f"({' and '.join([*own, text])})"

    def read(self, field: Field, guards: Guards) -> str:
        if field.kind in ("list", "object") or not (field.nullable or field.parent):
            return field.name
        if field.kind == "boolean":
            return f"({self.equality(field, True)})"
        guards[self.declarations.is_null(field, False)] = None
        return self.declarations.numbers.get(field, field.name)

    def option(self, field: Field, node: Node) -> object:
        """The JSON value that the node spells for this field, or else `MISSING`."""
        if node.kind == "name":
            other = self.field(node)
            if node.value in field.labels and not (other and other.kind in ("choice", "text")):
                return field.option(node.value)
            return None if node.value == "null" and not other else MISSING
        if node.kind != "literal":
            return MISSING
        if node.span.text in field.options:  # A reserved word.
            return node.span.text
        if isinstance(node.value, str) and field.options:
            if field.find(node.value) is MISSING:
                hint = suggestion(node.value, field.labels) or f"; it is {field.wanted}"
                raise ModelError(f"`{field.title}` has no {show(node.value)}{hint}", node.span)
            return field.option(node.value)
        return node.value if isinstance(node.value, bool | None) else MISSING

    def index(self, array: Field, node: Node) -> str:
        is_choice = (field := self.field(node)) and field.kind == "choice"
        if is_choice or (label := array.find(self.option(array, node))) is MISSING:
            return self.text(node, {})
        return self.declarations.label(label)

    def test(self, node: Node) -> str | None:
        """A comparison of a field with its options, or a question about a list."""
        left, sign, right = node.parts
        holds, field, other = sign.value in ("==", "in"), self.field(left), self.field(right)
        if sign.value in ("in", "not in"):
            if other and other.kind == "list":
                return self.membership(left, other, holds)
            if not (field and right.kind == "members"):
                return None
            options = [self.option(field, member) for member in right.parts]
            return self.among(field, options, right, holds)
        if sign.value not in ("==", "!="):
            return None
        for one, value in ((field, right), (other, left)):
            if one and (option := self.option(one, value)) is not MISSING:
                self.require_possible(one, option, value)
                return self.equality(one, option, holds)
        are_labels = field and other and {field.kind, other.kind} <= {"choice", "integer"}
        is_same = field and other and has_null(field) and has_null(other)
        return self.inside(node, []) if are_labels and is_same else None

    def require_possible(self, field: Field, option: object, node: Node) -> None:
        if option is None and not (field.nullable or field.parent):
            raise ModelError(f"`{field.title}` can never be null", node.span)
        if option is not None and field.kind == "list":
            raise ModelError(f"`{field.title}` is a list; ask what is `in` it", node.span)

    def spelt(self, field: Field, option: object) -> str:
        label = field.find(option)
        return self.declarations.label(option if label is MISSING else label)

    def equality(self, field: Field, option: object, holds: bool = True) -> str:
        if option is None:
            return self.declarations.is_null(field, holds)
        test = f"{field.name} {'==' if holds else '!='} {self.spelt(field, option)}"
        if field.is_variable or not field.parent:
            return test
        return f"({field.parent} and {test})" if holds else f"(not {field.parent} or {test})"

    def among(self, field: Field, options: list[object], members: Node, holds: bool) -> str | None:
        if all(option is MISSING for option in options):
            return None
        spellings = [
            self.text(member, {}) if option is MISSING else self.spelt(field, option)
            for member, option in zip(members.parts, options)
            if option is not None
        ]
        tests = [f"{field.name} {'in' if holds else 'not in'} {{{', '.join(spellings)}}}"]
        if field.parent and not field.is_variable:
            link = f"{field.parent} and" if holds else f"not {field.parent} or"
            tests = [f"({link} {tests[0]})"]
        if None not in options:
            return tests[0]
        self.require_possible(field, None, members)
        tests.append(self.declarations.is_null(field, holds))
        return f"({(' or ' if holds else ' and ').join(tests)})"

    def membership(self, node: Node, array: Field, holds: bool) -> str:
        if (field := self.field(node)) and field.kind in ("choice", "integer", "text"):
            item, items = self.declarations.item, self.declarations.sets[array]
            test = f"(exists {item} in {items}: {item} == {field.name} and {array.name}[{item}])"
        else:
            test = f"{array.name}[{self.index(array, node)}]"
        return test if holds else f"(not {test})"
