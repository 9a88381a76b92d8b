"""The file of finished results from which a stopped batch resumes."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ccm.cli.json_lines import with_named_infinities
from ccm.data.text import Record
from ccm.errors import DataError
from ccm.render.writing import atomic, naming_faults
from ccm.result import Result


class Journal:
    """The results so far. The caller appends each new one to `file`, as a line of JSON."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self.file = file
        self.path = path

    def replay(self, records: Iterator[Record]) -> Iterator[tuple[Record, Result]]:
        """Pair the saved results with the first records, and drop a last line that is cut short."""
        self.file.seek(0)
        for number, line in enumerate(self.file, 1):
            if not line.endswith(b"\n"):
                self.file.seek(-len(line), os.SEEK_CUR)
                self.file.truncate()
                return
            try:
                result = Result(**json.loads(line))
            except (ValueError, TypeError):
                raise self._mismatch("this line is no result", number) from None
            if (record := next(records, None)) is None:
                raise self._mismatch("there are more results than instances", number)
            if result.id != with_named_infinities((record.data or {}).get("id")):
                where = f"{record.path}:{record.line}"
                raise self._mismatch(f"this result's `id` is not that of {where}", number)
            yield record, result

    def _mismatch(self, problem: str, line: int) -> DataError:
        message = f"cannot resume: {problem}; run without `--resume` to start again"
        return DataError(message, path=self.path, line=line)


@contextmanager
def journal_for(output: str, resume: bool, is_json: bool) -> Iterator[Journal]:
    """The journal OUTPUT.partial, which is removed if the block succeeds.

    To resume where there is none, an output of JSON Lines is copied to be the journal.
    """
    path = f"{output}.partial"
    is_copy = resume and is_json and not os.path.exists(path) and os.path.isfile(output)
    if is_copy:
        with atomic(path) as draft:
            shutil.copyfile(output, draft)
    finished = False
    try:
        with naming_faults(output), open(path, "a+b" if resume else "w+b") as file:
            yield Journal(file, output if is_copy else path)
        finished = True
    finally:
        if os.path.isfile(path):
            size = os.path.getsize(path)
            if finished or not size or (is_copy and size == os.path.getsize(output)):
                os.remove(path)
