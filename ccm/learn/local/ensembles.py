"""Decision trees as plain arrays, which can be checked when they are loaded.

scikit-learn follows a tree's indices unchecked, so a damaged one of its own crashes the process.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from ccm.data.ragged import Array
from ccm.learn.storage.archive import Reader, Writer, require, typed

_CELLS_AT_ONCE = 4_000_000
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A row goes down each tree, and the `values` of the leaves that it reaches are added up."""

    roots: Array
    features: Array
    """For each node, the feature that it tests, or -1 at a leaf."""
    thresholds: Array
    children: Array
    """Nodes × 2: where a row goes if the feature is at most the threshold, and if it is more."""
    values: sparse.csr_array
    """Nodes × classes."""
    bias: Array
    has_logits: bool
    """Whether the sums go through a softmax. Otherwise they are probabilities already."""

    def sums(self, matrix: sparse.csr_array) -> Array:
        """Rows × classes, with the bias."""
        used, columns = np.unique(np.maximum(self.features, 0), return_inverse=True)
        require(used[-1] < matrix.shape[1], "a tree tests a feature that the table lacks")
        matrix, trees = matrix[:, used], len(self.roots)
        sums = np.tile(self.bias, (matrix.shape[0], 1))
        step = max(1, _CELLS_AT_ONCE // max(len(used), trees))
        for start in range(0, len(sums), step):
            leaves = self._leaves(matrix[start : start + step].toarray(), columns)
            reached = np.ones(len(leaves)), leaves, np.arange(0, len(leaves) + 1, trees)
            shape = len(leaves) // trees, len(self.features)
            sums[start : start + step] += (sparse.csr_array(reached, shape) @ self.values).toarray()
        return sums

    def _leaves(self, rows: Array, columns: Array) -> Array:
        """For each row, and in that for each tree."""
        leaves = np.tile(self.roots, len(rows)).astype(np.intp)
        going = np.flatnonzero(self.features[leaves] >= 0)
        nodes, firsts = leaves[going], going // len(self.roots) * rows.shape[1]
        cells, children = rows.reshape(-1), self.children.reshape(-1)
        while len(going):
            is_more = cells[firsts + columns[nodes]] > self.thresholds[nodes]
            leaves[going] = nodes = children[2 * nodes + is_more].astype(np.intp)
            inner = self.features[nodes] >= 0
            going, nodes, firsts = going[inner], nodes[inner], firsts[inner]
        return leaves

    def probabilities(self, matrix: sparse.csr_array) -> Array:
        """Rows × classes."""
        sums = self.sums(matrix)
        return special.softmax(sums, axis=1) if self.has_logits else sums

    def save(self, writer: Writer) -> dict[str, Any]:
        """Its entry in the manifest."""
        values = self.values.tocoo()
        arrays = {
            "roots": self.roots,
            "features": self.features,
            "thresholds": self.thresholds,
            "children": self.children,
            "places": np.column_stack([values.row, values.col]),
            "values": values.data,
            "bias": self.bias,
        }
        return {name: writer.array(own) for name, own in arrays.items()} | {
            "logits": self.has_logits
        }

    @staticmethod
    def load(entry: dict[str, Any], reader: Reader) -> Ensemble:
        """The inverse of `save`. It raises ValueError for anything amiss."""
        roots, features = (reader.array(entry[name], "i", 1) for name in ("roots", "features"))
        children, places = (reader.array(entry[name], "i", 2) for name in ("children", "places"))
        thresholds, values, bias = (
            reader.array(entry[name], "f", 1).astype(float)
            for name in ("thresholds", "values", "bias")
        )
        size, inner = len(features), np.flatnonzero(features >= 0)
        fits = children.shape == (size, 2) and places.shape == (len(values), 2)
        require(fits and len(thresholds) == size and len(roots), "its trees' arrays do not fit")
        # Each node is reached once, from an earlier one, so that every walk is short and ends.
        reached = np.sort(np.concatenate([roots, children[inner].reshape(-1)]))
        is_forest = np.array_equal(reached, np.arange(size))
        require(is_forest and (children[inner] > inner[:, None]).all(), "its nodes form no trees")
        are_modest = all((np.abs(each) < _LARGEST).all() for each in (values, bias))
        require(are_modest, "a leaf's value is not finite")
        is_inside = ((places >= 0) & (places < [size, len(bias)])).all()
        require(is_inside, "a value belongs to no leaf and class")
        table = sparse.csr_array((values, tuple(places.T.astype(np.intp))), (size, len(bias)))
        has_logits = typed(entry["logits"], bool)
        return Ensemble(roots, features, thresholds, children, table, bias, has_logits)
