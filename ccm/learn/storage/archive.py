"""The container of a saved model: a zip of one JSON manifest, texts and plain arrays.

Whatever is read is checked, and a fault is a ValueError.
"""

from __future__ import annotations

import io
import json
import math
import zipfile
from typing import Any, TypeVar

import numpy as np

from ccm.data.ragged import Array

MANIFEST = "model.json"
T = TypeVar("T")


class Writer:
    """Adds members, and gives the names by which the manifest refers to them."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def bytes(self, content: bytes, suffix: str) -> str:
        """Store anything under a new name with that suffix."""
        name = f"{len(self._archive.filelist)}{suffix}"
        self._write(name, content)
        return name

    def array(self, array: Array) -> str:
        """Store an array of numbers."""
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
        return self.bytes(buffer.getvalue(), ".npy")

    def manifest(self, content: dict[str, Any]) -> None:
        """Store the manifest."""
        self._write(MANIFEST, json.dumps(content).encode())

    def _write(self, name: str, content: Any) -> None:
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        self._archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


class TooLarge(Exception):
    """More was unpacked than the reader allows."""


class Reader:
    """Reads members, up to `allowance` bytes in all."""

    def __init__(self, archive: zipfile.ZipFile, allowance: int) -> None:
        self._archive = archive
        self._allowance = allowance

    def spend(self, size: int) -> None:
        """Count bytes that are about to be unpacked."""
        self._allowance -= size
        if self._allowance < 0:
            raise TooLarge

    def bytes(self, name: Any) -> bytes:
        """A member's content."""
        member = self._archive.getinfo(typed(name, str))
        is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(is_plain, f"`{name}` is compressed in an unknown way")
        self.spend(member.file_size)
        with self._archive.open(member) as stream:
            return stream.read(member.file_size)

    def array(self, name: Any, kinds: str = "biuf", dimensions: int | None = None) -> Array:
        """A read-only array whose dtype is of one of those kinds."""
        content = self.bytes(name)
        stream = io.BytesIO(content)
        require(np.lib.format.read_magic(stream) == (1, 0), f"`{name}` is of an unknown version")
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        fits = dtype.kind in kinds and not fortran and dimensions in (None, len(shape))
        size = len(content) - stream.tell()
        require(fits and math.prod(shape) * dtype.itemsize == size, f"`{name}` has a wrong shape")
        array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
        return array.astype(dtype.newbyteorder("="), copy=False)

    def manifest(self) -> dict[str, Any]:
        """The manifest."""
        return typed(json.loads(self.bytes(MANIFEST)), dict)


def require(condition: object, message: str) -> None:
    """Refuse a file that does not meet the condition."""
    if not condition:
        raise ValueError(message)


def typed(value: Any, kind: type[T]) -> T:
    """A value of the manifest, if it has that type."""
    require(type(value) is kind, f"it has a {type(value).__name__} where a {kind.__name__} belongs")
    return value
