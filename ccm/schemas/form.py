"""A model's schema: from an answer in JSON to the model's inputs and values, and back."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ccm.data import files
from ccm.data.containers import describe, opened
from ccm.data.formats import jsonfiles
from ccm.data.sets import Instance
from ccm.errors import CCMError, DataError, ModelError, escaped, suggestion
from ccm.ground.context import Context
from ccm.language.source import Source
from ccm.schemas import classes, rules
from ccm.schemas.fields import MISSING, Field, Group, title_of
from ccm.schemas.reading import UNUSABLE, read_schema
from ccm.schemas.text import Declarations

_PLAIN = frozenset((str, bool, int, float, type(None), list, dict))


@dataclass
class Parts:
    """An answer in the model's terms."""

    data: dict[str, Any] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    written: dict[str, Any] = field(default_factory=dict)
    """The JSON of each field that the answer has, by the model's names."""
    objects: dict[str, Any] = field(default_factory=dict)
    """Likewise, of each object that may be null and is not."""
    wrong: list[Field] = field(default_factory=list)
    """The variables that it gives something other than their options."""

    def require_options(self) -> None:
        for each in self.wrong:
            value = self.written[each.name]
            is_list = each.kind == "list" and isinstance(value, list)
            for option in value if is_list else [value] if each.kind != "list" else ():
                each.label(option)
            raise DataError(f"`{each.title}` is {describe(value)}, but must be {each.wanted}")


def form_of(schema: Any, inputs: Collection[str] = ()) -> Form:
    """From a class, a JSON Schema, or the path of one."""
    is_list = isinstance(inputs, Collection) and not isinstance(inputs, str)
    if not (is_list and all(isinstance(name, str) for name in inputs)):
        raise ModelError("`inputs` takes a list of the fields' names")
    if isinstance(schema, type):
        return Form(classes.schema_of(schema), tuple(inputs), schema)
    if isinstance(schema, str) and schema.lstrip().startswith("{"):
        raise ModelError("`from_schema` takes a schema's object or its path; parse this JSON first")
    if isinstance(schema, str | os.PathLike):
        try:
            return form_of(files.read_object(schema), inputs)
        except CCMError as error:
            path, line, column = os.fspath(schema), error.line, error.column
            raise ModelError(error.message, path=path, line=line, column=column) from None
    if not isinstance(schema, Mapping):
        raise ModelError(f"expected a Pydantic class or a JSON Schema, not {describe(schema)}")
    # The forms in which OpenAI's and Anthropic's interfaces wrap a schema.
    for key in ("json_schema", "function", "schema", "parameters", "input_schema"):
        if "properties" not in schema and isinstance(schema.get(key), Mapping):
            schema = schema[key]
    return Form(schema, tuple(inputs))


def restored(entry: Any, path: str) -> Form:
    """From what `Form.entry` wrote into a saved model."""
    try:
        return Form(entry["schema"], tuple(entry["inputs"]))
    except (CCMError, LookupError, TypeError, ValueError):
        raise ModelError("this saved model is damaged: its schema is wrong", path=path) from None


class Form:
    def __init__(
        self, schema: Mapping[str, Any], inputs: tuple[str, ...] = (), kind: type | None = None
    ) -> None:
        try:
            self.schema, self.inputs, self.kind = copy.deepcopy(dict(schema)), inputs, kind
            self.root = read_schema(self.schema, inputs)
        except RecursionError:
            raise ModelError("this schema nests too deeply") from None
        self.fields = self.root.fields
        self.variables = tuple(each for each in self.fields if each.is_variable)
        self.declarations = Declarations(self.fields)
        self.named = {each.name: each for each in self.fields}

    def __reduce__(self) -> tuple[Any, ...]:
        return Form, (self.schema, self.inputs, self.kind)

    def entry(self) -> dict[str, Any]:
        """For a saved model, which holds no code, and so no class."""
        return {"schema": self.schema, "inputs": list(self.inputs)}

    def rules(self, source: Source) -> Source:
        return rules.rewritten(self.renamed(source), self.declarations)

    def renamed(self, source: Source) -> Source:
        """With the model's names in place of the fields' paths."""
        return rules.renamed(source, self._spellings)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """The name of the field at each dotted path, by keys or by attributes."""
        found: dict[str, str] = {}

        def add(group: Group, start: tuple[str, ...]) -> None:
            for attribute, key in group.attributes.items():
                member, attributes = group.members[key], (*start, attribute)
                if isinstance(member, Group):
                    add(member, attributes)
                if named := member.presence if isinstance(member, Group) else member:
                    found[".".join(member.path)] = found[".".join(attributes)] = named.name

        add(self.root, ())
        others = self.named.keys() | self.declarations.bare | UNUSABLE
        return {path: name for path, name in found.items() if path not in others}

    def split(self, answer: Any, is_strict: bool) -> Parts:
        """It also takes the model's own values, and the text of JSON."""
        parts = Parts()
        answer = jsonfiles.single_object("the answer", answer) if type(answer) is str else answer
        self._read(self.root, answer, parts, is_strict)
        return parts

    def finished(self, context: Context, answer: Any, data: Instance | None) -> Parts:
        """Likewise, with the other data of the instance, and the schema's defaults."""
        parts = self.split(answer, context.keys is not None)
        for name, value in _mapping(data).items():
            if (own := parts.data.setdefault(name, value)) is not value and own != _plain(value):
                raise DataError(
                    f"`{name}` is {describe(own)} in the answer, but {describe(value)} in the data"
                )
        if len(parts.written) < len(self.fields):
            stated = dict(parts.data)
            self._add_defaults(self.root, parts)
            parts.data |= stated
        return parts

    def for_checking(
        self, context: Context, answer: Any, data: Instance | None
    ) -> tuple[Instance, Instance]:
        """Its values and its data."""
        parts = self.finished(context, answer, data)
        parts.require_options()
        if len(parts.values) < len(self.variables):
            for each in self.idle(context, parts):
                parts.values[each.name] = each.labels[0]
        return parts.values, parts.data

    def idle(self, context: Context, parts: Parts) -> list[Field]:
        """The variables that the answer leaves out, and that neither schema nor rules ask for."""
        read = {used for rule in context.program.constraints for used in rule.formula.uses}
        return [
            each
            for each in self.variables
            if each.name not in parts.written
            and each.kind != "object"
            and not (each.required or context.program.declarations[each.name] in read)
        ]

    def _read(self, group: Group, answer: Any, parts: Parts, is_strict: bool) -> None:
        members = group.members
        for key, value in (answer if type(answer) is dict else _keyed(group, answer)).items():
            member = members.get(key) or self._other(group, key, is_strict)
            if type(value) not in _PLAIN:
                value = _plain(value, isinstance(member, Group))
            if isinstance(member, Field):
                _take(member, value, parts)
            elif member is None:
                continue
            elif member.presence is None:
                self._read(member, value, parts, is_strict)
            elif value is None:
                _take_null(member, parts)
            elif type(value) is bool:
                _take(member.presence, value, parts)
            else:
                _take(member.presence, True, parts)
                self._read(member, value, parts, is_strict)
                parts.objects[member.presence.name] = value

    def _other(self, group: Group, key: Any, is_strict: bool) -> Field | Group | None:
        if key in group.attributes:
            return group.members[group.attributes[key]]
        if group is self.root and (key in self.named or key == "id"):
            return self.named.get(key)
        if is_strict:
            title, hint = title_of((*group.path, str(key))), suggestion(key, group.members)
            raise DataError(f"the answer has `{title}`, which is no field{escaped(hint)}")
        return None

    def _add_defaults(self, group: Group, parts: Parts) -> None:
        for member in group.members.values():
            if isinstance(member, Field):
                if member.is_variable and member.name not in parts.written:
                    if member.default is not MISSING:
                        _take(member, member.default, parts)
                    elif member.kind == "list" and not member.required:
                        _take(member, [], parts)
                    elif member.nullable and not member.required:
                        _take(member, None, parts)
            elif any(each.name in parts.written for each in member.fields):
                self._add_defaults(member, parts)
            elif isinstance(member.default, Mapping):
                if member.presence:
                    _take(member.presence, True, parts)
                self._read(member, member.default, parts, False)
                self._add_defaults(member, parts)
            elif member.presence is None:
                self._add_defaults(member, parts)
            elif not member.presence.required:
                _take_null(member, parts)

    def joined(
        self,
        values: Mapping[str, Any],
        data: Mapping[str, Any],
        written: Mapping[str, Any] | None = None,
        group: Group | None = None,
    ) -> dict[str, Any] | None:
        """The JSON of an answer. A list keeps the order in which it was `written`."""
        group, known = group or self.root, written or {}
        presence = group.presence
        if presence and not (values if presence.is_variable else data).get(presence.name):
            return None
        answer: dict[str, Any] = {}
        for key, member in group.members.items():
            if isinstance(member, Group):
                answer[key] = self.joined(values, data, written, member)
                continue
            value = (values if member.is_variable else data).get(member.name, MISSING)
            if value is MISSING or (value is None and not member.nullable):
                if member.required and not member.nullable and member.default is MISSING:
                    place = "the values" if member.is_variable else "the data"
                    raise DataError(f"the answer needs `{member.name}`, which is not in {place}")
                if member.required:
                    answer[key] = None if member.default is MISSING else member.default
            elif value is None or not member.options:
                answer[key] = _plain(value)
            elif member.kind == "list":
                answer[key] = _listed(member, value, known.get(member.name, []))
            else:
                answer[key] = member.option(_plain(value))
        return answer

    def answer(self, context: Context, values: Any, data: Instance | None) -> Any:
        if not isinstance(values, Mapping):
            raise DataError(f"expected a result or its values, not {describe(values)}")
        return self.converted(self.joined(values, {**context.bound, **_mapping(data)}))

    def converted(self, answer: Any) -> Any:
        """As the user's class, if there is one."""
        return answer if self.kind is None else classes.instance_of(self.kind, answer)


def _mapping(data: Instance | None) -> Instance:
    if not isinstance(data, Mapping | None):
        raise DataError(f"data must map names to values, not {describe(data)}")
    return data or {}


def _keyed(group: Group, answer: Any) -> Mapping[str, Any]:
    if isinstance(answer, Mapping):
        return answer
    if not (hasattr(type(answer), "model_fields") or dataclasses.is_dataclass(type(answer))):
        what = f"`{title_of(group.path)}`" if group.path else "an answer"
        raise DataError(f"{what} must be an object, not {describe(answer)}")
    found = {key: getattr(answer, name, MISSING) for name, key in group.attributes.items()}
    extra = getattr(answer, "model_extra", None) or {}
    return {key: value for key, value in found.items() if value is not MISSING} | extra


def _plain(value: Any, is_object: bool = False) -> Any:
    if is_object or type(value) in _PLAIN or type(value := opened(value)) in _PLAIN:
        return value
    return list(value) if isinstance(value, set | frozenset) else classes.plain(value)


def _take(member: Field, value: Any, parts: Parts) -> None:
    name, target = member.name, parts.values if member.is_variable else parts.data
    if member.kind == "list" and isinstance(value, list):
        value = list(map(_plain, value))
    parts.written[name] = value
    if member.kind == "list":
        chosen, is_right = chosen_in(member, value)
        target[name] = _flags(member, chosen)
    elif not member.is_variable and (not member.options or (value is None and member.nullable)):
        if value is None and not member.nullable and member.kind != "other":
            raise DataError(f"`{member.title}` is null, which its schema does not allow")
        target[name], is_right = value, True
    else:
        label = member.find(value)
        if is_right := label is not MISSING and (value is not None or member.nullable):
            target[name] = label
    if not is_right:
        parts.wrong.append(member)
        if not member.is_variable:
            Parts(written=parts.written, wrong=[member]).require_options()


def _take_null(group: Group, parts: Parts) -> None:
    for each in group.fields:
        target = parts.values if each.is_variable else parts.data
        parts.written[each.name] = None
        if each.kind == "list":
            target[each.name] = _flags(each, [])
        elif each.kind == "object":
            target[each.name] = False
        elif each.is_variable:
            target[each.name] = each.labels[-1]


def _flags(member: Field, chosen: list[Any]) -> Any:
    """A list in the form of a result's values."""
    flags = {label: label in chosen for label in member.labels}
    return flags if set(map(type, flags)) == {str} else list(flags.values())


def chosen_in(member: Field, value: Any) -> tuple[list[Any], bool]:
    """The labels in a list, or in the model's form of one, and whether it holds nothing else."""
    if isinstance(value, Mapping) and set(map(type, value.values())) <= {bool}:
        value = [label for label, is_in in value.items() if is_in]
    if not isinstance(value, list):
        return [], value is None and member.nullable
    has_booleans = any(type(option) is bool for option in member.options)
    if len(value) == len(member.labels) and set(map(type, value)) == {bool} and not has_booleans:
        value = [label for label, is_in in zip(member.labels, value) if is_in]
    labels = list(map(member.find, value))
    known = dict.fromkeys(each for each in labels if each is not MISSING)
    return list(known), MISSING not in labels


def _listed(member: Field, value: Any, written: Any) -> list[Any] | None:
    chosen, is_right = chosen_in(member, value)
    if not is_right:
        Parts(written={member.name: value}, wrong=[member]).require_options()
    kept = [label for label in chosen_in(member, written)[0] if label in chosen]
    is_null = written is None or member.schema.get("minItems", 0) > 0
    if not chosen and member.nullable and is_null:
        return None
    return [member.option(label) for label in dict.fromkeys([*kept, *chosen])]
