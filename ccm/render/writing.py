"""Files that are written whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ccm.errors import CCMError


def is_special(path: str | os.PathLike[str]) -> bool:
    """Whether the path is a device or a pipe, which is written to and never replaced."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what would stop the file from being written after a long run."""
    target = Path(path).resolve()
    if is_special(path):
        return
    if target.is_dir():
        problem = "it is a folder"
    elif not target.parent.is_dir():
        problem = "its folder does not exist"
    elif not all(os.access(each, os.W_OK) for each in (target, target.parent) if each.exists()):
        problem = "permission denied"
    else:
        return
    raise CCMError(f"cannot write this file: {problem}", path=os.fspath(path))


@contextmanager
def naming_faults(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report a failed write, such as to a full disk, as a fault of that file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CCMError(f"cannot write this file: {error.strerror}", path=os.fspath(path)) from None


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A path to write, which takes the place of `path` only if the block succeeds."""
    with naming_faults(path):
        check_writable(path)
        if is_special(path):
            yield Path(path)
            return
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".ccm-") as folder:
            draft = Path(folder, Path(path).name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
