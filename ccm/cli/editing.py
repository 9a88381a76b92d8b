"""The commands for editing models: `ccm fmt` and `ccm lsp`."""

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ccm.cli.terminal import say
from ccm.data.text import STDIN
from ccm.errors import CCMError, ModelError
from ccm.language.source import Source
from ccm.render.writing import atomic


def fmt(
    paths: Annotated[
        list[str],
        typer.Argument(help="Model files, folders to search for *.ccm, or - for standard input."),
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Format models in place."""
    status = 0
    for path in dict.fromkeys(_model_files(paths)):
        try:
            changed = _format_stdin(check) if path == "-" else _format_file(path, check)
        except CCMError as error:
            say(f"error: {error}", err=True)
            status = 2
            continue
        if changed and check:
            say(f"would reformat {STDIN if path == '-' else path}", err=True)
            status = max(status, 1)
        elif changed and path != "-":
            say(f"reformatted {path}", err=True)
    if status:
        raise typer.Exit(status)


def lsp() -> None:
    """Run the language server on standard input and output.

    It checks each file as a model of its own, so a file of rules shows its importer's names as
    undeclared.
    """
    if find_spec("pygls") is None:
        raise CCMError("the language server needs the extra `lsp`: pip install 'ccm-lang[lsp]'")
    from ccm.lsp.server import serve

    serve()


def _model_files(paths: list[str]) -> Iterator[str]:
    """The paths, with each folder replaced by the models under it that are not hidden."""
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            yield path
            continue
        found = [
            str(file)
            for file in sorted(Path(path).rglob("*.[cC][cC][mM]"))
            if file.is_file() and not any(p.startswith(".") for p in file.relative_to(path).parts)
        ]
        if not found:
            say(f"warning: {path} holds no .ccm file", err=True)
        yield from found


def _format_stdin(check: bool) -> bool:
    from ccm.language.syntax.formatter import format_source

    try:
        with_newlines = sys.stdin.buffer.read().decode("utf-8-sig")
    except ValueError as error:
        raise ModelError(f"this model is not UTF-8 text: {error}", path=STDIN) from None
    text = with_newlines.replace("\r\n", "\n").replace("\r", "\n")
    formatted = format_source(Source(text, STDIN))
    if not check:
        typer.echo(_encoded(formatted, crlf="\r\n" in with_newlines), nl=False)
    return formatted != text


def _format_file(path: str, check: bool) -> bool:
    from ccm.language.check.statements import read_source
    from ccm.language.syntax.formatter import format_source

    source = read_source(path)
    formatted = format_source(source)
    if formatted != source.text and not check:
        content = _encoded(formatted, crlf=b"\r\n" in Path(path).read_bytes())
        with atomic(path) as draft:
            draft.write_bytes(content)
    return formatted != source.text


def _encoded(text: str, crlf: bool) -> bytes:
    return (text.replace("\n", "\r\n") if crlf else text).encode()
