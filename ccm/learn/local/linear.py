"""The base of the learners that fit one of scikit-learn's linear models."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from ccm.data.options import Count
from ccm.data.ragged import Array
from ccm.errors import CCMWarning
from ccm.learn.features.extraction import Extracted
from ccm.learn.features.vocabulary import Vocabulary
from ccm.learn.local.classifiers import Linear
from ccm.learn.local.learner import Learner, TrainingSet


@dataclass(frozen=True, kw_only=True)
class LinearLearner(Learner):
    """Keeps only the model's weights, so that predicting does not need scikit-learn."""

    min_count: Count = 1
    """A category or a bag's term that training sees less often gets no weights."""
    is_linear = True

    def vocabulary(self, features: Extracted) -> Vocabulary:
        return Vocabulary.of(features, self.min_count)

    @abstractmethod
    def estimator(self, seed: int) -> Any:
        """The unfitted model."""

    def fit(self, training: TrainingSet) -> Linear:
        from sklearn.exceptions import ConvergenceWarning

        estimator, matrix = self.estimator(training.seed), training.rows.matrix.astype(float)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            estimator.fit(matrix, training.targets, sample_weight=training.weights)
        if getattr(estimator, "tol", None) and np.max(estimator.n_iter_) >= estimator.max_iter:
            message = f"a learner had not converged after {estimator.max_iter} `iterations`"
            warnings.warn(message, CCMWarning, stacklevel=2)
        weights, bias = estimator.coef_.T, np.ravel(estimator.intercept_)
        if weights.shape[1] == 1:  # Of two classes, only the second has weights.
            weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
        return among_all_classes(weights, bias, estimator.classes_, training.classes)


def among_all_classes(weights: Array, bias: Array, seen: Array, classes: int) -> Linear:
    """The classifier whose columns for the `seen` classes are these."""
    if len(seen) == classes:
        return Linear.of(weights, bias, classes)
    all_weights, all_bias = np.zeros((len(weights), classes), np.float32), np.full(classes, -np.inf)
    all_weights[:, seen], all_bias[seen] = weights, bias
    return Linear.of(all_weights, all_bias, classes)
