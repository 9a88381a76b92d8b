"""The base of the learners that fit one of scikit-learn's linear models."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np

from ccm.errors import CCMWarning
from ccm.learn.local.classifiers import Linear
from ccm.learn.local.learner import Learner, TrainingSet


class LinearLearner(Learner):
    """Keeps only the model's weights, so that predicting does not need scikit-learn."""

    is_linear = True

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
        seen = estimator.classes_
        weights = np.zeros((training.rows.width, training.classes), np.float32)
        bias = np.full(training.classes, -np.inf)
        bias[seen] = 0
        scored = seen[-len(estimator.coef_) :]  # Of two classes, only the second has weights.
        weights[:, scored], bias[scored] = estimator.coef_.T, estimator.intercept_
        return Linear.of(weights, bias, training.classes)
