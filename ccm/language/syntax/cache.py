"""Lark's tables in the user's cache folder, since building them takes longer than most solves.

Lark's own cache is not replaced in one step, and has no checksum.
"""

from __future__ import annotations

import gzip
import io
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import lark
import platformdirs

from ccm.errors import CCMError
from ccm.render.writing import atomic


def cached_lark(grammar: str, **options: Any) -> lark.Lark:
    """`Lark(grammar, **options)`. A cache that is missing, damaged or read-only only costs time."""
    key = zlib.crc32(repr((grammar, options)).encode())
    folder = platformdirs.user_cache_path("ccm", appauthor=False)
    path = folder / f"parser-{lark.__version__}-{key:08x}.gz"
    # Without a home the path is relative, and would be in the working directory.
    if not folder.is_absolute():
        return lark.Lark(grammar, **options)
    with suppress(Exception):
        return _load(path, grammar)
    parser = lark.Lark(grammar, **options)
    with suppress(OSError, CCMError):
        _save(parser, path)
    return parser


def _load(path: Path, grammar: str) -> lark.Lark:
    parser = lark.Lark.load(io.BytesIO(gzip.decompress(path.read_bytes())))
    parser.source_grammar = grammar
    return parser


def _save(parser: lark.Lark, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic(path) as draft, gzip.open(draft, "wb", compresslevel=1) as file:
        parser.save(file)
