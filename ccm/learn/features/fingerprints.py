"""A 64-bit number for each value, the same in every process. Saved models depend on these."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np

from ccm.data.ragged import Array
from ccm.data.values import CODE, LARGEST_INTEGER, Symbols

KEY = np.dtype(np.uint64)
_STEP = np.uint64(0x9E3779B97F4A7C15)


def _mixed(keys: Array) -> Array:
    """SplitMix64's output function: one to one, and each bit moves all the others."""
    keys = keys + _STEP
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def joined(parts: Iterable[Array]) -> Array:
    """The fingerprints of tuples, from those of their components."""
    keys = np.ones(1, KEY)
    for part in parts:
        keys = keys * _STEP + part
    return _mixed(keys)


def of_values(values: Iterable[Any]) -> Array:
    """The fingerprints of Python values. As in the language, `true`, 1 and 1.0 are one value."""
    return _mixed(np.fromiter(map(_number, values), np.int64).view(KEY))


def _number(value: Any) -> int:
    if isinstance(value, str):
        text = b"s" + value.encode("utf-8", "surrogatepass")
    elif isinstance(value, tuple):
        text = b"t" + np.fromiter(map(_number, value), "<i8").tobytes()
    elif value is not None and abs(value) <= LARGEST_INTEGER and value == int(value):
        return int(value)
    else:
        text = b"r" + repr(value).encode()
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "little", signed=True)


NONE = of_values([None])[0]


class Fingerprinter:
    """Fingerprints the arrays of a chunk, and hashes each of its symbols only once."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._known = np.empty(0, KEY)

    def __call__(self, values: Array) -> Array:
        if values.dtype == CODE:
            if new := self._symbols.values[len(self._known) :]:
                self._known = np.concatenate([self._known, of_values(new)])
            return self._known.take(values)
        if values.dtype.kind == "f":
            distinct, inverse = np.unique(values, return_inverse=True)
            return of_values(distinct.tolist())[inverse]
        return _mixed(values.astype(np.int64).view(KEY))


class KeyTable:
    """Sorted, distinct fingerprints, each numbered by its place."""

    def __init__(self, keys: Array) -> None:
        self.keys = keys

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyTable, (self.keys,)

    @cached_property
    def _buckets(self) -> tuple[np.uint64, Array]:
        """A shift that leaves a key's leading bits, and the first place for each value of those.

        Fingerprints are spread evenly, so most keys are found there without a binary search.
        """
        bits = len(self).bit_length() + 1
        shift = np.uint64(64 - bits)
        counts = np.bincount((self.keys >> shift).astype(np.intp), minlength=1 << bits)
        return shift, np.minimum(counts.cumsum() - counts, len(self) - 1).astype(np.int32)

    def find(self, keys: Array) -> Array:
        """The number of each key, or -1."""
        if not len(self):
            return np.full(len(keys), -1, np.int32)
        shift, starts = self._buckets
        places = starts.take((keys >> shift).view(np.int64))
        later = np.flatnonzero(self.keys.take(places) < keys)
        places[later] = np.minimum(self.keys.searchsorted(keys[later]), len(self) - 1)
        return np.where(self.keys.take(places) == keys, places, np.int32(-1))
