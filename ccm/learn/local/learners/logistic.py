"""Multinomial logistic regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ccm.data.options import Count, Flag, Positive
from ccm.learn.local.adagrad import descend
from ccm.learn.local.classifiers import Linear
from ccm.learn.local.learner import TrainingSet
from ccm.learn.local.linear import LinearLearner, among_all_classes


@dataclass(frozen=True, kw_only=True)
class Logistic(LinearLearner):
    """Minimises the summed log loss plus |w|² / 2C."""

    C: Positive = 1.0
    iterations: Count = 300
    balanced: Flag = False
    epochs: Count | None = None
    """So many passes of AdaGrad take the place of L-BFGS and its `iterations`."""

    def fit(self, training: TrainingSet) -> Linear:
        if self.epochs is None:
            return super().fit(training)
        seen, targets = np.unique(training.targets, return_inverse=True)
        mass = np.ones(len(targets)) if training.weights is None else training.weights
        if self.balanced:
            mass = mass * mass.sum() / (len(seen) * np.bincount(targets, mass))[targets]
        # For two classes, C bounds the difference of their weights, as it does in scikit-learn.
        penalty = (2 if len(seen) == 2 else 1) / self.C
        found = descend(training.rows.matrix, targets, mass, penalty, self.epochs, training.seed)
        return among_all_classes(*found, seen, training.classes)

    def estimator(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        weight = "balanced" if self.balanced else None
        return LogisticRegression(C=self.C, max_iter=self.iterations, class_weight=weight)
