"""What saving needs to know of scikit-learn's insides: its trees, and the arrays that it trusts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator
from sklearn.ensemble._hist_gradient_boosting.binning import _BinMapper
from sklearn.neighbors._base import NeighborsBase
from sklearn.svm._base import BaseLibSVM

from ccm.data.ragged import Array
from ccm.learn.local.ensembles import Ensemble
from ccm.learn.storage.archive import require

_TREES = tree.DecisionTreeClassifier, tree.ExtraTreeClassifier
_FORESTS = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier


class _Tree(NamedTuple):
    features: Array
    thresholds: Array
    children: Array
    values: sparse.csr_array


def as_ensemble(estimator: Any) -> Ensemble | None:
    """The same classifier as plain arrays; None unless it is made of trees and nothing else."""
    kind, members = type(estimator), getattr(estimator, "estimators_", [estimator])
    if (
        kind is ensemble.HistGradientBoostingClassifier
        or kind is ensemble.GradientBoostingClassifier
    ):
        return _gradient_boosted(estimator)
    if not all(type(member) in _TREES for member in members):
        return None
    classes = np.asarray(estimator.classes_)
    if kind in (*_TREES, *_FORESTS, ensemble.BaggingClassifier):
        subsets = getattr(estimator, "estimators_features_", [None] * len(members))
        trees = []
        for member, subset in zip(members, subsets):
            shares = np.zeros((member.tree_.node_count, len(classes)))
            # The members of an ensemble know a class by its position.
            own = slice(None) if member is estimator else member.classes_.astype(np.intp)
            shares[:, own] = member.tree_.value[:, 0] / len(members)
            trees.append(_tree(member, shares, subset))
        return _joined(trees, has_logits=False)
    if kind is ensemble.AdaBoostClassifier:
        # SAMME gives a tree's class its weight, and takes as much from the others together.
        size, weights = len(classes), estimator.estimator_weights_
        votes = np.eye(size) * size / (size - 1) ** 2 / weights.sum()
        trees = [
            _tree(member, weight * votes[member.tree_.value[:, 0].argmax(axis=1)])
            for member, weight in zip(members, weights)
        ]
        return _joined(trees, has_logits=True)
    return None


def _gradient_boosted(estimator: Any) -> Ensemble | None:
    """Of two classes, only the second has trees."""
    size = len(estimator.classes_)
    columns = np.eye(size)[int(size == 2) :]
    scale = 2 if estimator.loss == "exponential" else 1
    if isinstance(estimator, ensemble.GradientBoostingClassifier):
        if estimator.init not in (None, "zero"):
            return None
        trees = [
            _tree(member, scale * estimator.learning_rate * member.tree_.value[:, 0] * column)
            for stage in estimator.estimators_
            for member, column in zip(stage, columns)
        ]
    else:
        if estimator.is_categorical_ is not None:
            return None
        trees = [
            _binned_tree(member.nodes, column)
            for stage in estimator._predictors
            for member, column in zip(stage, columns)
        ]
    found, blank = _joined(trees, has_logits=True), np.zeros((1, estimator.n_features_in_))
    logits = scale * np.reshape(estimator.decision_function(blank), -1) @ columns
    return replace(found, bias=logits - found.sums(sparse.csr_array(blank))[0])


def _tree(member: Any, values: Array, subset: Array | None = None) -> _Tree:
    own = member.tree_
    is_leaf, features = own.children_left < 0, np.maximum(own.feature, 0)
    return _Tree(
        np.where(is_leaf, -1, features if subset is None else subset[features]),
        own.threshold,
        np.column_stack([own.children_left, own.children_right]),
        sparse.csr_array(values * is_leaf[:, None]),
    )


def _binned_tree(nodes: Array, column: Array) -> _Tree:
    is_leaf = nodes["is_leaf"].astype(bool)
    return _Tree(
        np.where(is_leaf, -1, nodes["feature_idx"]),
        nodes["num_threshold"],
        np.column_stack([nodes["left"], nodes["right"]]).astype(np.intp),
        sparse.csr_array(np.outer(nodes["value"] * is_leaf, column)),
    )


def _joined(trees: Sequence[_Tree], has_logits: bool) -> Ensemble:
    roots = np.cumsum([0, *(len(each.features) for each in trees[:-1])])
    values = sparse.vstack([each.values for each in trees], format="csr")
    return Ensemble(
        roots,
        np.concatenate([each.features for each in trees], dtype=np.int32),
        np.concatenate([each.thresholds for each in trees]),
        np.concatenate([each.children + root for each, root in zip(trees, roots)], dtype=np.int32),
        values,
        np.zeros(values.shape[1]),
        has_logits,
    )


def check_loaded(estimator: Any) -> None:
    """Raise ValueError if compiled code would read or write outside one of its arrays.

    skops vouches for types alone, and scikit-learn takes it that fitted arrays fit each other.
    """
    for part in _parts(estimator):
        name = type(part).__name__
        require(not (sparse.issparse(part) or isinstance(part, _BinMapper)), f"it holds a {name}")
        if isinstance(part, BaseEstimator):
            own = vars(part)
            hidden = [key for key in own if callable(getattr(type(part), key, None))]
            require(not hidden, f"its {name} has an attribute in the place of a method")
            fits = all(_has_width(own, key) for key in ("cluster_centers_", "_fit_X") if key in own)
            if isinstance(part, BaseLibSVM):
                fits = fits and _machine_fits(part)
            if isinstance(part, NeighborsBase):
                fits = fits and _neighbours_fit(own)
            require(fits, f"the arrays of its {name} do not fit each other")


def _parts(root: Any) -> Iterator[Any]:
    """Every object that can be reached from it."""
    seen, waiting = {}, [root]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, type):
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += [*part, *part.values()]
        elif isinstance(part, list | tuple | set | frozenset):
            waiting += part
        elif isinstance(part, np.ndarray | np.void) and part.dtype.hasobject:
            waiting += np.ravel(part).tolist()
        # A bound method and a partial function keep their objects outside `__dict__`.
        waiting += [getattr(part, name, None) for name in ("__self__", "func", "args", "keywords")]
        waiting += getattr(part, "__dict__", {}).values()


def _shape(own: dict[str, Any], key: str) -> tuple[int, ...] | None:
    return own[key].shape if type(own.get(key)) is np.ndarray else None


def _has_width(own: dict[str, Any], key: str) -> bool:
    """Whether the matrix is as wide as the rows, which are checked against `n_features_in_`."""
    width, shape = own.get("n_features_in_"), _shape(own, key)
    return type(width) is int and shape is not None and shape[1:] == (width,)


def _machine_fits(machine: BaseLibSVM) -> bool:
    own = vars(machine)
    if not own.keys() & {"support_", "_n_support", "_dual_coef_"}:
        return True  # It is not fitted, as the pattern for an ensemble's members is not.
    if "_impl" in own or own.get("_sparse") is not False or own.get("kernel") == "precomputed":
        return False
    if not (type(own.get("kernel")) is str and _has_width(own, "support_vectors_")):
        return False
    vectors, counts = len(own["support_vectors_"]), own.get("_n_support")
    if type(counts) is not np.ndarray or counts.ndim != 1 or len(counts) < 2:
        return False
    pairs = len(counts) * (len(counts) - 1) // 2
    is_classifier = machine._impl in ("c_svc", "nu_svc")
    return (
        counts.min() >= 0
        and (sum(counts.tolist()) == vectors if is_classifier else len(counts) == 2)
        and _shape(own, "support_") == (vectors,)
        and _shape(own, "_dual_coef_") == (len(counts) - 1, vectors)
        and _shape(own, "_intercept_") == (pairs,)
        and _shape(own, "_probA") in ((0,), (pairs,))
        and _shape(own, "_probB") == _shape(own, "_probA")
    )


def _neighbours_fit(own: dict[str, Any]) -> bool:
    if "_fit_X" not in own:
        return True
    rows, labels, classes = len(own["_fit_X"]), own.get("_y", ()), _shape(own, "classes_")
    if own.get("n_samples_fit_") != rows:
        return False
    if classes is None:
        return "classes_" not in own
    return _shape(own, "_y") == (rows,) and bool(np.isin(labels, np.arange(classes[0])).all())
