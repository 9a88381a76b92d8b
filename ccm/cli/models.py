"""`ccm models`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ccm import library
from ccm.cli.common import JsonOption
from ccm.cli.json_lines import json_line
from ccm.cli.terminal import aligned, say
from ccm.errors import CCMError, suggestion
from ccm.model import context_of, load
from ccm.render.writing import atomic


def models(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A model to show.")] = None,
    as_json: JsonOption = False,
    copy: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Copy the model there, with its imports and example."),
    ] = None,
) -> None:
    """List the ready models, or show or copy one."""
    if name is not None and name not in library.names():
        hint = suggestion(Path(name).stem, library.names()) or "; `ccm models` lists them"
        raise CCMError(f"there is no ready model `{name}`{hint}")
    if copy is not None:
        if name is None:
            raise CCMError("`--copy` needs a model, as in `ccm models ner --copy DIR`")
        _copy(name, Path(copy))
    elif as_json:
        listed = [name] if name else library.names()
        entries = [{"name": each, "summary": library.summary(each)} for each in listed]
        sys.stdout.buffer.write(json_line(entries))
        sys.stdout.buffer.flush()
    elif name is not None:
        say(library.model_path(name).read_text("utf-8").rstrip("\n"))
    else:
        say(aligned([each, library.summary(each)] for each in library.names()))


def _copy(name: str, folder: Path) -> None:
    """Copy nothing if the folder has one of the files already, with other contents."""
    sources = context_of(load(library.model_path(name))).program.sources
    originals = [*(Path(source.path or "") for source in sources), library.example_path(name)]
    contents = {
        folder / path.relative_to(library.folder()): path.read_bytes()
        for path in originals
        if path.is_file()
    }
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise CCMError("this file exists and differs; name another folder", path=str(path))
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as draft:
            draft.write_bytes(content)
        say(f"wrote {path}")
