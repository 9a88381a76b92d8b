"""What may still be written after a partial answer, by `model.allowed`.

To the model, text and numbers are inputs, which must be known. So it is asked once for each
combination of cases that the unwritten ones may fall in. A rule that cases do not capture waits
until its inputs are written.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from ccm.data.containers import opened
from ccm.errors import DataError, LimitError, ModelError
from ccm.llm import grammar, thresholds
from ccm.llm.answers import ABSENT, value_at, with_value
from ccm.llm.options import plain
from ccm.llm.thresholds import LARGEST, Gap, Undecidable, gaps_at, inputs_read
from ccm.model import Model, context_of, form_in, less
from ccm.schemas.fields import Field, Group

Answer = Mapping[str, Any]
Schema = dict[str, Any]

MOST_COMBINATIONS = 4096
_BOUNDS = {"minimum": ">=", "maximum": "<=", "exclusiveMinimum": ">", "exclusiveMaximum": "<"}


class _Case(NamedTuple):
    """Values of a field that the rules treat alike."""

    schema: Schema
    example: Any


class _Outlook(NamedTuple):
    """The rules that can be judged after a partial answer, and the cases that they tell apart."""

    model: Model
    cases: dict[str, list[_Case]]
    waiting: set[str]
    """The unwritten inputs that the other rules wait for."""


class Rules:
    """A schema's hard rules, and what every prompt can share."""

    def __init__(self, model: Model) -> None:
        self.model, self.fields = model, model.fields
        _require_fields(form_in(model).root)
        constraints = context_of(model).program.constraints
        self.hard = [rule for rule in constraints if not rule.is_soft]
        self._soft = [rule for rule in constraints if rule.is_soft]
        self._models: dict[tuple[Any, ...], Model] = {}
        read = {name for rule in self.hard for name in inputs_read(rule.formula)}
        self.read = [field for field in self.fields if field.name in read]
        self.variable = next((field.name for field in self.fields if field.is_variable), None)
        """Any one shows whether something is allowed."""
        self.free = {
            field.name: grammar.writable(field, model.json_schema)
            for field in self.fields
            if not field.options or (field.kind == "list" and not field.is_variable)
        }
        """The schema of each field that is no choice."""

    def without(self, waiting: list[Any]) -> Model:
        key = (*self._soft, *waiting)
        if key not in self._models:
            self._models[key] = less(self.model, key) if key else self.model
        return self._models[key]


class Lookahead:
    """For one prompt. A field that its data holds is written as it is there."""

    def __init__(self, rules: Rules, data: Mapping[str, Any]) -> None:
        self._rules = rules
        self._data = {**context_of(rules.model).bound, **data}
        # The schema's defaults are bound too, and the language model may depart from those.
        defaults = form_in(rules.model).declarations.defaults
        stated = {k for k, v in self._data.items() if k in data or v is not defaults.get(k, ABSENT)}
        self._fixed = {
            field.name: _as_json(field, self._data[field.name])
            for field in rules.fields
            if not field.is_variable and field.name in stated
        }

    def waiting(self, answer: Answer) -> set[str]:
        """The inputs whose rules can be judged only once they are written."""
        return self._outlook(answer).waiting

    def needs_check(self, field: Field, answer: Answer) -> bool:
        """Whether a value that fits `schemas` may yet break a rule.

        It may if a rule waits for it, or if rounding in a rule has moved a threshold.
        """
        if field not in self._rules.read or field.name in self._fixed:
            return False
        return field.kind == "number" or field.name in self.waiting(answer)

    def is_possible(self, answer: Answer, items: tuple[Field, list[Any]] | None = None) -> bool:
        """Whether the rules can still hold. `items` are a list's so far, if it is to have more."""
        for allowed in self._allowed(self._outlook(answer), answer, items):
            if items is None:
                return True
            field, held = items
            if any(item not in held for item in _items(field, allowed)):
                return True
        return False

    def items(self, field: Field, answer: Answer, held: list[Any]) -> list[Any]:
        """The items that a list may still gain."""
        found = self._allowed(self._outlook(answer), answer, (field, held))
        possible = {item for allowed in found for item in _items(field, allowed)}
        return [item for item in field.options if item in possible and item not in held]

    def schemas(self, field: Field, answer: Answer) -> list[Schema]:
        """Schemas for the values that a field may take, unless it is a list or an object."""
        outlook = self._outlook(answer)
        if not field.is_variable:
            cases = outlook.cases.get(field.name)
            if cases is None:
                return [case.schema for case in self._cases(field, None)]
            tried = ((case, with_value(answer, field.path, case.example)) for case in cases)
            return [
                case.schema for case, more in tried if any(1 for _ in self._allowed(outlook, more))
            ]
        labels: set[Any] = set()
        wanted = len(field.options) - (None in field.options and not field.nullable)
        for allowed in self._allowed(outlook, answer):
            labels.update(allowed[field.name])
            if len(labels) >= wanted:
                break
        return _choice(
            field, [o for o, label in zip(field.options, field.labels) if label in labels]
        )

    def _outlook(self, answer: Answer) -> _Outlook:
        rules = self._rules
        unwritten = [field for field in rules.read if _is_unwritten(field, answer)]
        if not unwritten:
            return _Outlook(rules.without([]), {}, set())
        free = [field for field in unwritten if field.name not in self._fixed]
        names = {field.name for field in free if not field.options}
        known = {**self._data, **rules.model.split(answer)[0]}
        known |= {field.name: frozenset(field.labels) for field in free if field.options}
        gaps: dict[str, set[Gap]] = {name: set() for name in names}
        waiting = []
        for rule in rules.hard:
            try:
                for name, own in thresholds.gaps(rule.formula, names, known).items():
                    gaps[name] |= own
            except Undecidable:
                waiting.append(rule)
        cases = {field.name: self._cases(field, gaps.get(field.name, set())) for field in unwritten}
        if (count := math.prod(map(len, cases.values()))) > MOST_COMBINATIONS:
            raise LimitError(
                f"the rules tell apart {count:,} combinations of {', '.join(sorted(names))}, and "
                f"the limit is {MOST_COMBINATIONS:,}; give some of these fields in `data`"
            )
        awaited = {name for rule in waiting for name in inputs_read(rule.formula) & names}
        return _Outlook(rules.without(waiting), cases, awaited)

    def _cases(self, field: Field, gaps: set[Gap] | None) -> list[_Case]:
        """`gaps` is None for a field that no rule reads."""
        if field.name in self._fixed:
            value = self._fixed[field.name]
            return [_Case({"enum": [value]}, value)]
        if field.kind == "number" and not _BOUNDS.keys().isdisjoint(field.schema):
            gaps = gaps or set()
        if field.kind == "list":
            if gaps is not None:
                raise DataError(f"the rules read the list `{field.title}`, so `data` must hold it")
            cases = [_Case(self._rules.free[field.name], None)]
        elif field.options:
            options = [o for o in field.options if o is not None]
            cases = [_Case({"enum": [option]}, option) for option in options]
        elif gaps is None or field.kind == "other":
            cases = [_Case(self._rules.free[field.name], None)]
        else:
            ranged = _texts if field.kind == "text" else _numbers
            cases = list(ranged(field, self._rules.free[field.name], gaps))
            cases = [case for case in cases if grammar.is_satisfiable(case.schema)]
        return cases + [_Case({"type": "null"}, None)] * field.nullable

    def _allowed(
        self, outlook: _Outlook, answer: Answer, items: tuple[Field, list[Any]] | None = None
    ) -> Iterator[dict[str, Any]]:
        """What is allowed under each combination of cases that allows anything."""
        awaited = [field.path for field in self._rules.read if field.name in outlook.cases]
        fields = [
            field
            for field in self._rules.fields
            if any(path[: len(field.path)] == field.path for path in awaited)
        ]
        for future in self._futures(answer, fields, outlook):
            data, given = outlook.model.split(future)
            if items:
                field, held = items
                given[field.name] = {field.label(item): True for item in held}
            data = {**self._data, **data}
            if self._rules.variable is None:
                yield from [{}] * (outlook.model.solve(data).status != "infeasible")
            elif _is_open((allowed := outlook.model.allowed(data, given))[self._rules.variable]):
                yield allowed

    def _futures(self, answer: Answer, fields: list[Field], outlook: _Outlook) -> Iterator[Answer]:
        """The answer with each combination of examples in these fields, where it lacks them."""
        if not fields:
            yield answer
        elif not _is_unwritten(field := fields[0], answer):
            yield from self._futures(answer, fields[1:], outlook)
        else:
            examples = [case.example for case in outlook.cases.get(field.name, ())]
            for example in self.presences(field) if field.kind == "object" else examples:
                yield from self._futures(
                    with_value(answer, field.path, example), fields[1:], outlook
                )

    def presences(self, field: Field) -> list[Any]:
        """How an object that may be null can start: as null, or as an empty one."""
        if field.name in self._fixed:
            return [{} if self._fixed[field.name] else None]
        return [{}, None]


def _require_fields(group: Group) -> None:
    if not group.fields:
        raise ModelError(f"the object `{'.'.join(group.path) or '{}'}` has no field to generate")
    for member in group.members.values():
        if isinstance(member, Group):
            _require_fields(member)


def _as_json(field: Field, value: Any) -> Any:
    """An input's value in the data, as an answer has it."""
    value = opened(plain(value))
    if value is None or not field.options or field.kind == "object":
        return value
    if field.kind != "list":
        return field.option(value)
    items = [key for key in value if value[key]] if isinstance(value, Mapping) else value
    return [field.option(plain(item)) for item in items]


def is_under_null(field: Field, answer: Answer) -> bool:
    return any(value_at(answer, field.path[:k]) is None for k in range(1, len(field.path)))


def _is_unwritten(field: Field, answer: Answer) -> bool:
    return value_at(answer, field.path) is ABSENT and not is_under_null(field, answer)


def _is_open(allowed: Any) -> bool:
    """Whether a variable, or the first entry of a list field, has a value."""
    first: Any = next(iter(allowed.values() if isinstance(allowed, dict) else allowed), [])
    return first != []


def _items(field: Field, allowed: dict[str, Any]) -> list[Any]:
    own = allowed[field.name]
    entries = [own[label] for label in field.labels] if isinstance(own, dict) else own
    return [option for option, values in zip(field.options, entries) if True in values]


def _choice(field: Field, options: list[Any]) -> list[Schema]:
    """A schema for these options. Integers go by runs, as they may be many."""
    if field.kind != "integer":
        return [{"enum": options}] if options else []
    numbers = sorted(option for option in options if option is not None)
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    schemas: list[Schema] = [{"type": "integer", "minimum": r[0], "maximum": r[-1]} for r in runs]
    return schemas + [{"type": "null"}] * (None in options)


def _numbers(field: Field, schema: Schema, gaps: set[Gap]) -> Iterator[_Case]:
    low, high = -LARGEST, LARGEST
    for key, operator in _BOUNDS.items():
        for start, stop in gaps_at(schema[key], operator) if key in schema else ():
            low, high = (max(low, stop), high) if ">" in operator else (low, min(high, start))
    rest = {key: value for key, value in schema.items() if key not in _BOUNDS}
    for least, most in thresholds.ranges(gaps, low, high):
        if field.kind == "integer":
            least, most = math.ceil(least), math.floor(most)
        if least <= most:
            yield _Case(rest | {"minimum": least, "maximum": most}, min(max(least, 0), most))


def _texts(field: Field, schema: Schema, gaps: set[Gap]) -> Iterator[_Case]:
    shortest, longest = schema.get("minLength", 0), schema.get("maxLength", LARGEST)
    for low, high in thresholds.ranges(gaps, shortest, longest):
        if (least := math.ceil(low)) <= (most := math.floor(high)):
            bounds = {"minLength": least} | ({"maxLength": most} if most < LARGEST else {})
            yield _Case(schema | bounds, "a" * least)
