"""A session's model as the text of one file."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ccm.language.source import Source
from ccm.language.syntax.parser import parse_model
from ccm.model import Model, imports_of, sources_of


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
