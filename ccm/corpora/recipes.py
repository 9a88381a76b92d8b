"""What a model's text says of its corpus: the reader, the training method and the metrics."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any

from ccm.errors import ModelError, escaped, suggestion
from ccm.language.source import Span
from ccm.model import Model, context_of, sources_of

_START = re.compile(r"^# /// recipe[ \t]*$", re.MULTILINE)
_BODY = re.compile(r"\n((?:#.*\n)*?)# ///[ \t]*$", re.MULTILINE)
_KINDS: dict[type, str] = {str: "a string", list: "a list of strings", dict: "a table"}
_ARGUMENTS = ("self", "examples", "common", "method", "seed", "progress")


@dataclass(frozen=True)
class Recipe:
    """TOML in comments, so it goes wherever the text goes: into copies and saved models."""

    reader: str = ""
    columns: list[str] = field(default_factory=list)
    """For a column file that does not name its own, the layout that has its width."""
    method: str = "local"
    options: dict[str, Any] = field(default_factory=dict)
    metrics: list[str] = field(default_factory=list)
    ignore: list[str] = field(default_factory=list)
    common: dict[str, Any] = field(default_factory=dict)
    """Inputs that were chosen on the corpus's development part."""
    tuned: dict[str, Any] = field(default_factory=dict)
    """Real inputs that suit what `method` learns. They are set after training, and saved."""

    def training(self, method: str | None, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The method and its options. The recipe's options are for its own method alone."""
        if method in (None, self.method):
            return self.method, {**self.options, **options}
        return str(method), options


def recipe_of(model: Model) -> Recipe:
    """The last recipe in the model's own texts. That of an import does not count."""
    for source in reversed(sources_of(model)):
        if start := _START.search(source.text):
            span = Span(source, *start.span())
            if not (body := _BODY.match(source.text, start.end())):
                raise ModelError("a recipe is comment lines that end with `# ///`", span)
            recipe = _parsed(re.sub("(?m)^#", "", body[1]), span)
            _check_tuned(recipe.tuned, context_of(model).program.real_inputs, span)
            return recipe
    return Recipe()


def _check_tuned(tuned: dict[str, Any], inputs: Collection[str], span: Span) -> None:
    for name, value in tuned.items():
        if name not in inputs:
            message = f"`tuned` has `{escaped(name)}`, which is no real input without an index"
            raise ModelError(message + suggestion(name, inputs), span)
        if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
            raise ModelError(f"the tuned `{name}` must be a finite number", span)


def _parsed(text: str, span: Span) -> Recipe:
    import tomllib

    try:
        entries = tomllib.loads("\n" * span.line + text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ModelError(f"this recipe is not valid TOML: {error}", span) from None
    kinds = {each.name: type(getattr(Recipe(), each.name)) for each in fields(Recipe)}
    for key, value in entries.items():
        if key not in kinds:
            hint = suggestion(key, kinds) or f"; its keys are {', '.join(kinds)}"
            raise ModelError(f"a recipe has no `{escaped(key)}`{hint}", span)
        items = value if isinstance(value, list) else []
        if type(value) is not kinds[key] or not all(isinstance(each, str) for each in items):
            wanted = _KINDS[kinds[key]]
            raise ModelError(f"a recipe's `{key}` must be {wanted}", span)
    if taken := entries.get("options", {}).keys() & {*_ARGUMENTS}:
        raise ModelError(f"`{min(taken)}` is no option of a training method", span)
    return Recipe(**entries)
