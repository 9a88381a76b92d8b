"""Values in arrays. Booleans and numbers stand for themselves; anything else is a symbol.

An array's dtype tells which: a symbol is an `int32` code in a table of Python values.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import Fault

CODE = np.dtype(np.int32)
LARGEST_INTEGER = 2**62


class Kind(IntEnum):
    """Each kind can hold the values of the ones before it."""

    BOOL = 0
    NUMBER = 1
    SYMBOL = 2


KINDS: dict[np.dtype, Kind] = {np.dtype(bool): Kind.BOOL, CODE: Kind.SYMBOL}


def kind_of(values: Array) -> Kind:
    return KINDS.get(values.dtype, Kind.NUMBER)


def refuse(wrong: Array, message: str) -> None:
    """Raise a `Fault` for the first row in the mask, if there is one."""
    if wrong.any():
        raise Fault(message, int(wrong.argmax()))


class Symbols:
    """The table of symbols. It only grows, and threads may share it."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.codes: dict[Any, int] = {}
        self.has_reals = False
        self._parts: dict[tuple[int, int], tuple[Array, Array]] = {}
        self._lock = threading.Lock()

    def intern(self, values: Sequence[Any]) -> Array:
        codes = self.codes
        with self._lock:
            for value in dict.fromkeys(values):
                if value not in codes:
                    self.values.append(int(value) if isinstance(value, bool) else value)
                    self.has_reals |= isinstance(value, float)
                    codes[value] = len(self.values) - 1
        return np.fromiter(map(codes.__getitem__, values), CODE, len(values))

    def constant(self, value: Any) -> Array:
        """One value, as an array with no dimensions."""
        if isinstance(value, int | float):
            return np.array(value)
        code = self.codes.get(value)
        return np.array(self.intern([value])[0] if code is None else code, CODE)

    def pack(self, values: Sequence[Any]) -> Array:
        """Python values as an array of the narrowest kind."""
        types = set(map(type, values))
        if not types <= {bool, int, float}:
            return self.intern(values)
        if int in types and max(map(abs, values)) > LARGEST_INTEGER:
            try:
                return np.array(values, float)
            except OverflowError:  # Too large for a float, an integer can still be a label.
                return self.intern(values)
        if float in types:
            return np.array(values, float)
        return np.array(values, bool if types == {bool} else np.int64)

    def unpack(self, values: Array) -> list[Any]:
        flat = values.reshape(-1).tolist()
        return list(map(self.values.__getitem__, flat)) if values.dtype == CODE else flat

    def item(self, values: Array, row: int) -> Any:
        return self.unpack(ragged.pick(values, np.array([row])))[0]

    def widen(self, values: Array, kind: Kind) -> Array:
        """The same values in an array of that kind, or of their own if it is wider."""
        if kind_of(values) >= kind:
            return values
        if kind == Kind.NUMBER:
            return values.astype(np.int64)
        distinct, inverse = np.unique(values, return_inverse=True)
        return self.intern(distinct.tolist())[inverse].reshape(values.shape)

    def unify(self, arrays: Sequence[Array]) -> list[Array]:
        """The arrays, all widened to the widest kind among them."""
        kind = max(map(kind_of, arrays))
        return [self.widen(values, kind) for values in arrays]

    def parts(self, tuples: Array, place: int, width: int) -> Array | None:
        """That part of each tuple of that width, if all are integers or all are strings.

        Each tuple is opened once, and after that its part comes from a table.
        """
        sorts, table = self._parts.get(
            (place, width), (np.zeros(0, np.int8), np.zeros(0, np.int64))
        )
        if len(sorts) < len(self.values):
            more = 0, 2 * len(self.values) - len(sorts)
            sorts, table = self._parts[place, width] = np.pad(sorts, more), np.pad(table, more)
        found = sorts[tuples]
        if not found.all():
            is_new = np.zeros(len(sorts), bool)
            is_new[tuples[found == 0]] = True
            new = is_new.nonzero()[0].astype(CODE)
            wholes = self.unpack(new)
            parts = [w[place] if type(w) is tuple and len(w) == width else None for w in wholes]
            if set(map(type, parts)) not in ({int}, {str}):
                return None
            packed = self.pack(parts)
            if packed.dtype.kind == "f" or (packed.dtype == CODE) != isinstance(parts[0], str):
                return None  # Integers too large for an array of them.
            table[new], sorts[new] = packed, kind_of(packed)
            found = sorts[tuples]
        if found.min() != found.max():
            return None
        return table[tuples].astype(CODE) if found[0] == Kind.SYMBOL else table[tuples]

    def map(self, function: Callable[..., Any], *arguments: Array) -> Array:
        """Call a Python function once for each distinct row of the arguments."""
        varying = [values for values in arguments if values.ndim]
        if not varying:
            return self._results(function, list(map(self.unpack, arguments)), int).reshape(())
        if len(varying) == 1 and varying[0].dtype == CODE:
            return self._map_codes(function, arguments, varying[0])
        firsts, groups = ragged.group(*varying)
        columns = [self.unpack(ragged.full(ragged.pick(a, firsts), len(firsts))) for a in arguments]
        return self._results(function, columns, firsts.__getitem__)[groups]

    def _map_codes(
        self, function: Callable[..., Any], arguments: Sequence[Array], codes: Array
    ) -> Array:
        """`map` where only one array of symbols varies, which needs a look-up table and no sort."""
        places = codes.astype(np.intp)
        is_used = np.zeros(len(self.values), bool)
        is_used[places] = True
        used = is_used.nonzero()[0].astype(CODE)
        columns = [
            self.unpack(used) if a is codes else self.unpack(a) * len(used) for a in arguments
        ]
        results = self._results(function, columns, lambda k: (codes == used[k]).argmax())
        table = np.empty(len(is_used), results.dtype)
        table[used] = results
        return table.take(places)

    def _results(
        self, function: Callable[..., Any], columns: list[list[Any]], row_of: Callable[[int], Any]
    ) -> Array:
        results: list[Any] = []
        try:
            results.extend(map(function, *columns) if columns else [function()])
        except Fault as fault:
            fault.row = int(row_of(len(results)))
            raise
        return self.pack(results)
