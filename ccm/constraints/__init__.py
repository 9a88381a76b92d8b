"""Global constraints. Each is one module with a subclass of `GlobalConstraint`, listed here.

The checker, the grounder, the encoder and the language server know them only through this list.
"""

from ccm.constraints.base import GlobalConstraint, by_name
from ccm.constraints.circuit import Circuit
from ccm.constraints.clusters import Clusters
from ccm.constraints.projective import Projective
from ccm.constraints.regular import Regular
from ccm.constraints.tree import Tree

__all__ = [
    "GLOBAL_CONSTRAINTS",
    "Circuit",
    "Clusters",
    "GlobalConstraint",
    "Projective",
    "Regular",
    "Tree",
]

GLOBAL_CONSTRAINTS = by_name(
    Tree,
    Projective,
    Circuit,
    Clusters,
    Regular,
)
