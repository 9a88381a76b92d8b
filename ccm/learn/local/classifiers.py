"""Fitted classifiers: functions from rows of features to a score for each class."""

from __future__ import annotations

import io
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ccm.data.ragged import Array
from ccm.errors import ModelError
from ccm.learn.features.vocabulary import Encoded
from ccm.learn.local.ensembles import Ensemble
from ccm.learn.storage.archive import Reader, Writer, require, typed

LEAST_PROBABILITY = 1e-9
"""The floor on a probability, so that constraints can still choose a class that was ruled out."""
_WORTH_LISTING = 1e-3
_MOST_WRAPPERS = 8


class Classifier(ABC):
    """A fitted classifier. To be saved, a subclass needs a new `kind` and a place in `KINDS`."""

    kind: ClassVar[str]

    @abstractmethod
    def scores(self, rows: Encoded) -> Array:
        """Rows × classes, all finite: log-probabilities, or raw scores from a `Linear`."""

    def confidences(self, rows: Encoded, least: int | None) -> sparse.csr_array:
        """Probabilities, without the negligible ones that are not among the `least` best."""
        return worth_listing(np.exp(self.scores(rows)), least)

    def for_saving(self) -> Classifier:
        """The classifier that is saved in its place, which gives the same scores."""
        return self

    @abstractmethod
    def save(self, writer: Writer) -> dict[str, Any]:
        """Its entry in the manifest."""

    @classmethod
    @abstractmethod
    def load(cls, entry: dict[str, Any], reader: Reader) -> Classifier:
        """The inverse of `save`. It raises ValueError for anything amiss."""


@dataclass(frozen=True, eq=False)
class Linear(Classifier):
    """`matrix @ weights + bias`, where `weights` is features × classes.

    Each `run` of consecutive classes then goes through a log-softmax; with a `run` of 0, the scores
    stay raw. A bias of -inf marks a class that training never saw.
    """

    kind = "linear"
    weights: Array
    bias: Array
    run: int

    @staticmethod
    def of(weights: Array, bias: Array, run: int = 0) -> Linear:
        """Rounded to 32 bits, as it is saved, so that a loaded model answers the same."""
        return Linear(np.ascontiguousarray(weights, np.float32), bias.astype(np.float32), run)

    @staticmethod
    def side_by_side(parts: Sequence[Linear]) -> Linear:
        """One classifier with the classes of all these, which have the same `run`."""
        weights, bias = np.hstack([p.weights for p in parts]), np.hstack([p.bias for p in parts])
        return Linear.of(weights, bias, parts[0].run)

    def scores(self, rows: Encoded) -> Array:
        if not len(self.weights) and len(rows) > 1:
            return self.scores(rows.take(np.zeros(1, np.intp))).repeat(len(rows), axis=0)
        logits = np.add(rows.matrix @ self.weights, self.bias, dtype=float)
        if not self.run:
            return logits
        return log_softmax(logits.reshape(-1, self.run)).reshape(logits.shape)

    def save(self, writer: Writer) -> dict[str, Any]:
        weights, bias = writer.array(self.weights), writer.array(self.bias)
        return {"weights": weights, "bias": bias, "run": self.run}

    @classmethod
    def load(cls, entry: dict[str, Any], reader: Reader) -> Linear:
        weights, bias = reader.array(entry["weights"], "f", 2), reader.array(entry["bias"], "f", 1)
        require(weights.shape[1] == len(bias), "its weights and biases do not fit each other")
        require(np.isfinite(weights).all(), "a weight is not finite")
        require(typed(entry["run"], int) >= 0, "a run of classes is negative")
        return cls.of(weights, bias, entry["run"])


def worth_listing(probabilities: Array, least: int | None) -> sparse.csr_array:
    """Without the negligible probabilities that are not among their row's `least` best."""
    if least is not None and least < probabilities.shape[1]:
        kth = np.partition(probabilities, -least, axis=1)[:, -least, None]
        probabilities = np.where(probabilities < np.minimum(kth, _WORTH_LISTING), 0, probabilities)
    return sparse.csr_array(probabilities)


def log_softmax(logits: Array) -> Array:
    """Each row as log-probabilities. A logit of -inf gets a finite one, below all the others."""
    logits = logits - logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    if (unseen := logits == -np.inf).any():
        least = np.where(unseen, 0, logits).min(axis=1, keepdims=True)
        logits = np.where(unseen, np.minimum(least - 1, np.log(LEAST_PROBABILITY)), logits)
    return logits


@dataclass(frozen=True, eq=False)
class Neighbours(Classifier):
    """The memory-based learner."""

    kind = "knn"
    knn: Any
    classes: int

    @staticmethod
    def features(rows: Encoded) -> Any:
        """The rows as `KNN` takes them."""
        from ccm.learn.local.knn import Features

        return Features(rows.codes, rows.numbers, rows.bags)

    def scores(self, rows: Encoded) -> Array:
        return np.log(np.maximum(self.confidences(rows, None).toarray(), LEAST_PROBABILITY))

    def confidences(self, rows: Encoded, least: int | None) -> sparse.csr_array:
        votes = self.knn.predict(self.features(rows))
        votes.resize(len(rows), self.classes)
        return votes

    def save(self, writer: Writer) -> dict[str, Any]:
        arrays = {name: writer.array(array) for name, array in self.knn.to_arrays().items()}
        return {"options": self.knn.options, "arrays": arrays, "classes": self.classes}

    @classmethod
    def load(cls, entry: dict[str, Any], reader: Reader) -> Neighbours:
        from ccm.learn.local.knn import KNN

        arrays = {key: reader.array(name) for key, name in typed(entry["arrays"], dict).items()}
        classes = typed(entry["classes"], int)
        reader.spend(8 * max(classes, 0))
        require(arrays["classes"].max(initial=0) < classes, "knn has more classes than its table")
        return cls(KNN.from_arrays(arrays, entry["options"]), classes)


@dataclass(frozen=True, eq=False)
class Estimator(Classifier):
    """A fitted scikit-learn classifier, whose classes are some of 0, 1, …, `classes` - 1."""

    kind = "estimator"
    estimator: Any
    classes: int

    @classmethod
    def of(cls, estimator: Any, classes: int) -> Estimator:
        """An SVC is made to give a column for each class, and not for each pair of classes."""
        last = estimator
        for _ in range(_MOST_WRAPPERS):
            last = last.steps[-1][1] if hasattr(last, "steps") else last
            last = getattr(last, "best_estimator_", last)
        if hasattr(last, "decision_function_shape"):
            last.decision_function_shape = "ovr"
        return cls(estimator, classes)

    @staticmethod
    def features(estimator: Any, rows: Encoded) -> Any:
        """The rows as a sparse matrix if the estimator takes one, otherwise as an array."""
        from sklearn.utils import get_tags

        matrix = rows.matrix.astype(float)
        is_mostly_numbers = 2 * rows.numbers.shape[1] > rows.width
        takes_sparse = not is_mostly_numbers and get_tags(estimator).input_tags.sparse
        return matrix if takes_sparse else matrix.toarray()

    def scores(self, rows: Encoded) -> Array:
        estimator, matrix = self.estimator, self.features(self.estimator, rows)
        logits = np.full((len(rows), self.classes), -np.inf)
        if hasattr(estimator, "predict_proba"):
            found = np.log(np.maximum(estimator.predict_proba(matrix), LEAST_PROBABILITY))
        else:
            found = estimator.decision_function(matrix)
        if found.ndim == 1:
            found = np.column_stack([np.zeros(len(found)), found])
        logits[:, estimator.classes_] = found
        return log_softmax(logits)

    def for_saving(self) -> Classifier:
        from ccm.learn.local.estimators import as_ensemble

        ensemble = as_ensemble(self.estimator)
        return Trees(ensemble, self.estimator.classes_, self.classes) if ensemble else self

    def save(self, writer: Writer) -> dict[str, Any]:
        import skops.io

        from ccm.learn.local.estimators import check_loaded

        content = skops.io.dumps(self.estimator)
        if untrusted := skops.io.get_untrusted_types(data=content):
            raise ModelError(
                f"this {type(self.estimator).__name__} cannot be saved, since skops would not "
                f"trust its {', '.join(untrusted)} on loading"
            )
        try:
            check_loaded(self.estimator)
        except ValueError as error:
            name = type(self.estimator).__name__
            raise ModelError(f"this {name} cannot be saved, since {error}") from None
        return {"file": writer.bytes(content, ".skops"), "classes": self.classes}

    @classmethod
    def load(cls, entry: dict[str, Any], reader: Reader) -> Estimator:
        import skops.io

        from ccm.learn.local.estimators import check_loaded

        content, classes = reader.bytes(entry["file"]), typed(entry["classes"], int)
        with zipfile.ZipFile(io.BytesIO(content)) as inner:
            reader.spend(8 * max(classes, 0) + sum(member.file_size for member in inner.filelist))
        check_loaded(estimator := skops.io.loads(content))
        return cls.of(estimator, classes)


@dataclass(frozen=True, eq=False)
class Trees(Classifier):
    """A saved tree, forest or boosted ensemble, whose columns stand for the classes in `seen`."""

    kind = "trees"
    ensemble: Ensemble
    seen: Array
    classes: int

    def scores(self, rows: Encoded) -> Array:
        logits = np.full((len(rows), self.classes), -np.inf)
        found = self.ensemble.probabilities(rows.matrix)
        logits[:, self.seen] = np.log(np.maximum(found, LEAST_PROBABILITY))
        return log_softmax(logits)

    def save(self, writer: Writer) -> dict[str, Any]:
        seen = writer.array(self.seen)
        return {**self.ensemble.save(writer), "seen": seen, "classes": self.classes}

    @classmethod
    def load(cls, entry: dict[str, Any], reader: Reader) -> Trees:
        ensemble, seen = Ensemble.load(entry, reader), reader.array(entry["seen"], "i", 1)
        classes = typed(entry["classes"], int)
        reader.spend(8 * max(classes, 0))
        fits = len(seen) == len(ensemble.bias) and ((seen >= 0) & (seen < classes)).all()
        require(fits, "its trees do not fit their classes")
        return cls(ensemble, seen, classes)


KINDS: dict[str, type[Classifier]] = {
    each.kind: each for each in (Linear, Neighbours, Estimator, Trees)
}
