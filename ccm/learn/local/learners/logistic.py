"""Multinomial logistic regression."""

from dataclasses import dataclass
from typing import Any

from ccm.data.options import Count, Flag, Positive
from ccm.learn.local.linear import LinearLearner


@dataclass(frozen=True, kw_only=True)
class Logistic(LinearLearner):
    """Minimises the summed log loss plus |w|² / 2C."""

    C: Positive = 1.0
    iterations: Count = 300
    balanced: Flag = False

    def estimator(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        weight = "balanced" if self.balanced else None
        return LogisticRegression(C=self.C, max_iter=self.iterations, class_weight=weight)
