"""A linear support vector machine for each class, against the rest."""

from dataclasses import dataclass
from typing import Any

from ccm.data.options import Count, Flag, Positive
from ccm.learn.local.linear import LinearLearner


@dataclass(frozen=True, kw_only=True)
class Svm(LinearLearner):
    """Minimises the summed squared hinge loss plus |w|² / 2C."""

    C: Positive = 0.1
    iterations: Count = 1000
    balanced: Flag = False

    def estimator(self, seed: int) -> Any:
        from sklearn.svm import LinearSVC

        weight = "balanced" if self.balanced else None
        return LinearSVC(C=self.C, max_iter=self.iterations, class_weight=weight, random_state=seed)
