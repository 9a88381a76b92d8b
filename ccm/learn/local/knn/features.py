"""The learner's input, with its checks and its form in a saved model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

LARGEST_CODE = np.iinfo(np.int32).max
_BAG_ARRAYS = ("bag_counts", "bag_terms", "bag_starts", "bag_shape")


@dataclass(frozen=True, eq=False)
class Features:
    """Rows of features in up to three parts, each with the same number of rows.

    `categories`: integer codes, rows × positions; -1 is a value unseen in training.
    `numbers`: finite floats, rows × positions.
    `bags`: a sparse matrix of counts, rows × terms.
    """

    categories: np.ndarray | None = None
    numbers: np.ndarray | None = None
    bags: sparse.csr_array | sparse.csr_matrix | None = None


class Rows(NamedTuple):
    """A checked, private copy of some features, in which an absent part has no columns."""

    categories: np.ndarray
    numbers: np.ndarray
    bags: sparse.csr_array

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.categories)

    def take(self, chosen: np.ndarray) -> Rows:
        """The chosen rows, in that order."""
        return Rows(self.categories[chosen], self.numbers[chosen], self.bags[chosen])


def read_features(features: Features) -> Rows:
    """Check and copy the features."""
    if not isinstance(features, Features):
        raise ValueError(f"knn takes Features, not {type(features).__name__}")
    readers = {"categories": _categories, "numbers": _numbers, "bags": _bags}
    parts = {
        name: read(part)
        for name, read in readers.items()
        if (part := getattr(features, name)) is not None
    }
    if not parts:
        raise ValueError("knn needs features: categories, numbers or bags")
    size, *others = {part.shape[0] for part in parts.values()}
    if others:
        sizes = ", ".join(f"{name} has {part.shape[0]}" for name, part in parts.items())
        raise ValueError(f"the parts of the features differ in their number of rows: {sizes}")
    absent = Rows(np.empty((size, 0), np.int32), np.empty((size, 0)), sparse.csr_array((size, 0)))
    return absent._replace(**parts)


def read_examples(features: Features, classes: ArrayLike) -> tuple[Rows, np.ndarray]:
    """Check and copy the training rows and their classes."""
    rows = read_features(features)
    if rows.size == 0:
        raise ValueError("knn needs at least one training row")
    if (rows.categories < 0).any():
        raise ValueError("the code -1 marks an unseen value, so training rows cannot hold it")
    codes = _codes("classes", _array("classes", classes, 1, "integers"), 0)
    if len(codes) != rows.size:
        raise ValueError(f"there are {rows.size} rows of features but {len(codes)} classes")
    return rows, codes


def to_arrays(rows: Rows, classes: np.ndarray) -> dict[str, np.ndarray]:
    """Copies of the examples as plain arrays."""
    bags = (rows.bags.data, rows.bags.indices, rows.bags.indptr, rows.bags.shape)
    arrays = {"categories": rows.categories, "numbers": rows.numbers, "classes": classes}
    return {name: np.array(array) for name, array in [*arrays.items(), *zip(_BAG_ARRAYS, bags)]}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> tuple[Features, np.ndarray]:
    """The inverse of `to_arrays`; what it gives must still pass `read_examples`."""
    for name in ("categories", "numbers", "classes", *_BAG_ARRAYS):
        if name not in arrays:
            raise ValueError(f"the array `{name}` is missing")
    counts = _array("bag_counts", arrays["bag_counts"], 1, "numbers")
    terms, starts, shape = (_array(name, arrays[name], 1, "integers") for name in _BAG_ARRAYS[1:])
    bags = _sparse_rows(counts, terms, starts, tuple(shape.tolist()))
    return Features(arrays["categories"], arrays["numbers"], bags), arrays["classes"]


def _array(name: str, given: ArrayLike, dimensions: int, content: str) -> np.ndarray:
    array = np.asarray(given)
    kinds = "biu" if content == "integers" else "biuf"
    if array.ndim != dimensions or array.dtype.kind not in kinds:
        raise ValueError(
            f"`{name}` must be a {'vector' if dimensions == 1 else 'matrix'} of {content}, "
            f"not an array of {array.dtype} with shape {array.shape}"
        )
    return array


def _codes(name: str, array: np.ndarray, lowest: int) -> np.ndarray:
    if array.size and not lowest <= int(array.min()) <= int(array.max()) <= LARGEST_CODE:
        raise ValueError(f"the codes in `{name}` must lie between {lowest} and {LARGEST_CODE}")
    return array.astype(np.int32)


def _categories(given: ArrayLike) -> np.ndarray:
    return _codes("categories", _array("categories", given, 2, "integers"), -1)


def _numbers(given: ArrayLike) -> np.ndarray:
    numbers = _array("numbers", given, 2, "numbers").astype(np.float64)
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0]
        raise ValueError(f"`numbers[{row}, {column}]` is {numbers[row, column]}; it must be finite")
    return numbers


def _bags(given: Any) -> sparse.csr_array:
    if not sparse.issparse(given) or given.ndim != 2:
        raise ValueError(f"`bags` must be a sparse matrix, not {type(given).__name__}")
    given = given.tocsr()
    counts = _array("bags", given.data, 1, "numbers")
    bags = _sparse_rows(counts, given.indices, given.indptr, given.shape)
    bags.sum_duplicates()
    bags.eliminate_zeros()
    if not (np.isfinite(bags.data) & (bags.data > 0)).all():
        raise ValueError("the counts in `bags` must be finite and not negative")
    return bags


def _sparse_rows(
    counts: np.ndarray, terms: np.ndarray, starts: np.ndarray, shape: tuple[int, ...]
) -> sparse.csr_array:
    # SciPy's own full check lets any row starts pass when the last one is not positive.
    if not (
        len(shape) == 2
        and all(0 <= length <= LARGEST_CODE for length in shape)
        and len(starts) == shape[0] + 1
        and starts[0] == 0
        and starts[-1] == len(terms) == len(counts)
        and (starts[:-1] <= starts[1:]).all()
        and ((terms >= 0) & (terms < shape[1])).all()
    ):
        raise ValueError("the indices of `bags` do not fit its shape")
    return sparse.csr_array((counts, terms, starts), shape=shape, dtype=np.float64, copy=True)
