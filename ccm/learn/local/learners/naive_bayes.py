"""Naive Bayes, over categories and bags."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ccm.data.options import Positive
from ccm.learn.local.classifiers import Linear
from ccm.learn.local.learner import SMOOTHING, Learner, TrainingSet


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Learner):
    """A score is log P(features | class), and a meso's confidence is P(class | features).

    P(value | class) = (count + alpha) / (rows of the class + alpha × (values + 1)), which leaves
    a share for a value that training did not see.
    """

    alpha: Positive = SMOOTHING
    is_linear = True

    def trivial_fit(self, training: TrainingSet) -> Linear | None:
        return None if training.rows.width else training.frequencies(self.alpha)

    def fit(self, training: TrainingSet) -> Linear:
        rows, targets, alpha = training.rows, training.targets, self.alpha
        if rows.numbers.shape[1]:
            raise ValueError("it takes categories and bags, but no reals or vectors")
        size = len(targets)
        mass = np.ones(size) if training.weights is None else training.weights
        classes = sparse.csr_array((mass, (np.arange(size), targets)), (size, training.classes))
        totals = np.bincount(targets, mass, training.classes)
        values, terms = np.split((rows.matrix.T @ classes).toarray() + alpha, [rows.sizes.sum()])
        # The bias scores every feature as unseen, and a seen value's weight corrects that.
        weights = np.log(np.vstack([values / alpha, terms / terms.sum(axis=0)]))
        bias = np.log(alpha / (totals + alpha * (rows.sizes[:, None] + 1))).sum(axis=0)
        if training.is_meso:
            return Linear.of(weights, bias + np.log(totals + alpha), training.classes)
        return Linear.of(weights, bias)
