"""A session's model as text: with rules switched off, and as one file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from ccm.language.check.program import Constraint
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_model
from ccm.model import Model, imports_of, remake, sources_of


def without(model: Model, rules: Sequence[Constraint]) -> Model:
    """The model with these rules turned into comments. The other lines keep their numbers."""

    def edited(source: Source) -> Source:
        text = source.text
        for span in reversed([rule.span for rule in rules if rule.span.source is source]):
            comment = "# " + text[span.start : span.end].replace("\n", "\n# ")
            rest = text[span.end :]
            is_followed = bool(rest.partition("\n")[0].partition("#")[0].strip())
            text = text[: span.start] + comment + "\n" * is_followed + rest
        return Source(text, source.path)

    imports = {path: edited(source) for path, source in imports_of(model).items()}
    return (
        remake(model, sources=map(edited, sources_of(model)), imports=imports) if rules else model
    )


def as_one_file(model: Model) -> str:
    """Each import is replaced by what it imports, so that the text works in any folder."""
    seen: set[str] = set()

    def opened(source: Source) -> Iterable[str]:
        if source.path is not None and os.path.realpath(source.path) in seen:
            return
        seen.add(os.path.realpath(source.path or ""))
        done, folder = 0, os.path.dirname(source.path or "")
        for statement in parse_model(source):
            if statement.kind == "import":
                yield source.text[done : statement.span.start]
                path = os.path.normpath(os.path.join(folder, statement.value.value))
                yield from opened(imports_of(model)[path])
                yield "\n"
                done = statement.span.end
        yield source.text[done:]

    texts = ("".join(opened(source)).strip() for source in sources_of(model))
    return "\n\n".join(filter(None, texts))
