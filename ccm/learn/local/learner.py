"""The interface of the local learners, and the choice of one for a table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ccm.data.options import Options
from ccm.data.ragged import Array
from ccm.errors import DataError, ModelError
from ccm.language.check.program import Learn
from ccm.language.source import Span
from ccm.learn.features.extraction import Extracted
from ccm.learn.features.vocabulary import Encoded, Vocabulary
from ccm.learn.local.classifiers import Classifier, Estimator, Linear

SMOOTHING = 0.1


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What one classifier learns from."""

    rows: Encoded
    targets: Array
    """Each row's class, from 0 to `classes` - 1."""
    classes: int
    seed: int
    is_meso: bool
    weights: Array | None = None
    """How much each row counts, where that is not 1. Only the linear learners are given any."""

    def frequencies(self, alpha: float) -> Linear:
        """The classifier that ignores features: P(class) ∝ its count + alpha."""
        counts = np.bincount(self.targets, self.weights, self.classes) + alpha
        return Linear.of(np.zeros((self.rows.width, self.classes)), np.log(counts), self.classes)


@dataclass(frozen=True, kw_only=True)
class Learner(Options, ABC):
    """Fits a classifier. A subclass's fields are the options that a `learn` clause can set."""

    @property
    @abstractmethod
    def is_linear(self) -> bool:
        """Whether `fit` heeds the rows' weights and gives a `Linear`, which can be averaged."""

    @abstractmethod
    def fit(self, training: TrainingSet) -> Classifier:
        """The classifier. Rows that this learner cannot take are a ValueError."""

    def vocabulary(self, features: Extracted) -> Vocabulary:
        """The features of the training rows that the classifier is to know."""
        return Vocabulary.of(features)

    def trivial_fit(self, training: TrainingSet) -> Classifier | None:
        """The classifier for rows with no features or only one class, which `fit` never sees."""
        if training.rows.width and len(np.unique(training.targets)) > 1:
            return None
        return training.frequencies(SMOOTHING)


def learner_class(name: str) -> type[Learner]:
    """The class behind a name: `naive_bayes` is `NaiveBayes` in `learners/naive_bayes.py`."""
    module = import_module(f"{__package__}.learners.{name}")
    return getattr(module, name.title().replace("_", ""))


@dataclass(frozen=True)
class TableLearner:
    """A table's learner, with what is needed to say where it failed."""

    learner: Learner
    title: str
    table: str
    span: Span

    @staticmethod
    def of(table: str, learn: Learn, estimator: Any = None) -> TableLearner:
        """The learner that the table's clause asks for, or else the caller's estimator."""
        title = learn.learner or "logistic"
        try:
            learner = learner_class(title).read(title, learn.options)
        except DataError as error:
            raise ModelError(error.message, learn.span) from None
        if estimator is not None:
            _check_estimator(table, estimator)
            learner, title = _ScikitLearn(estimator=estimator), type(estimator).__name__
        return TableLearner(learner, title, table, learn.span)

    def fit(self, training: TrainingSet) -> Classifier:
        """The classifier, or a ModelError at the table's clause."""
        try:
            return self.learner.trivial_fit(training) or self.learner.fit(training)
        except (ValueError, TypeError) as error:
            message = f"`{self.table}` cannot be learned by {self.title}: {error}"
            raise ModelError(message, self.span) from None


def _check_estimator(table: str, estimator: Any) -> None:
    scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if isinstance(estimator, type) or not (scores and hasattr(estimator, "get_params")):
        raise ModelError(
            f"the learner of `{table}` must be an instance of a scikit-learn classifier "
            "with `predict_proba` or `decision_function`"
        )


@dataclass(frozen=True, kw_only=True)
class _ScikitLearn(Learner):
    """A classifier that the caller passed in `learners=`."""

    estimator: Any
    is_linear = False

    def fit(self, training: TrainingSet) -> Estimator:
        from sklearn.base import clone

        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: training.seed})
            elif name.rpartition("__")[2] == "decision_function_shape":
                estimator.set_params(**{name: "ovr"})
        estimator.fit(Estimator.features(estimator, training.rows), training.targets)
        fitted = Estimator.of(estimator, training.classes)
        # Some estimators check their settings only when they predict.
        fitted.scores(training.rows.take(np.zeros(1, np.intp)))
        return fitted
