"""A perceptron for each class, against the rest."""

from dataclasses import dataclass
from typing import Any

from ccm.data.options import Count
from ccm.learn.local.linear import LinearLearner


@dataclass(frozen=True, kw_only=True)
class Perceptron(LinearLearner):
    """Its weights are the mean of those after each step."""

    epochs: Count = 10

    def estimator(self, seed: int) -> Any:
        from sklearn.linear_model import SGDClassifier

        return SGDClassifier(
            "perceptron",
            penalty=None,
            learning_rate="constant",
            eta0=1.0,
            average=True,
            max_iter=self.epochs,
            tol=None,
            random_state=seed,
        )
