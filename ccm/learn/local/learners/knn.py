"""The memory-based learner of `ccm.learn.local.knn`, as a `learn` clause names it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ccm.data.options import Flag
from ccm.learn.local.classifiers import Neighbours
from ccm.learn.local.knn import KNN, search
from ccm.learn.local.knn.options import KnnOptions
from ccm.learn.local.learner import Learner, TrainingSet


@dataclass(frozen=True, kw_only=True)
class Knn(Learner):
    """With `tune`, it searches held-out rows for the options that are not `given`."""

    given: Mapping[str, Any]
    tune: Flag = False
    is_linear = False

    @classmethod
    def read(cls, owner: str, given: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in given.items() if name != "tune"}
        KnnOptions.read(owner, own)
        return cls(given=own, tune=given.get("tune", False))

    def fit(self, training: TrainingSet) -> Neighbours:
        features, options = Neighbours.features(training.rows), self.given
        if self.tune:
            options = search(features, training.targets, training.seed, **options)
        return Neighbours(KNN(**options).fit(features, training.targets), training.classes)
