"""The files in a tar archive, which is never unpacked by its own names."""

from __future__ import annotations

import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ccm.errors import DataError


def archived(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name.removeprefix("./"), file.read()
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        raise DataError("this is no tar archive, or it is damaged", path=str(path)) from None
