"""The memory-based learner: exact nearest neighbours on arrays."""

from ccm.learn.local.knn.classifier import KNN
from ccm.learn.local.knn.features import Features
from ccm.learn.local.knn.tuning import search

__all__ = ["KNN", "Features", "search"]
