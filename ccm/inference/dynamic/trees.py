"""The best `tree`: Chu-Liu-Edmonds, or Eisner's algorithm where it is `projective` too."""

from __future__ import annotations

import math

import numpy as np

from ccm.constraints import Projective, Tree
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.problem import Problem
from ccm.inference.dynamic.jit import inner, kernel

_MOST_NODES = 2_000


class TreeCore:
    """One tree shape, to be solved for any gains on its variables' options."""

    def __init__(self, problem: Problem, tree: Tree) -> None:
        domains = problem.domains
        self.tree, self.sizes = tree, domains.size[tree.ids]
        tails, values = (
            ragged.owners(self.sizes),
            domains.options(tree.ids).astype(tree.array.dtype),
        )
        heads = tree.targets(tails, values)
        first_node = ragged.starts(tree.lengths)[tree.instance[tails]]
        self.heads = np.where(heads < 0, 0, heads - first_node + 1)
        """Of each option, within its instance: 0 is a root, and words count from 1."""
        self.is_projective = any(
            isinstance(shape, Projective)
            and shape.array is tree.array
            and _roots_stand_first(shape, tails[heads < 0], values[heads < 0])
            for shape in problem.global_constraints
        )

    @staticmethod
    def of(problem: Problem) -> TreeCore | None:
        trees = [
            shape
            for shape in problem.global_constraints
            if isinstance(shape, Tree) and len(shape.ids)
        ]
        return (
            TreeCore(problem, trees[0]) if trees and trees[0].lengths.max() <= _MOST_NODES else None
        )

    def best(self, unary: Array) -> tuple[Array, Array]:
        """The option of each of the tree's variables, and the instances that have no tree."""
        lengths = self.tree.lengths
        options, fails = np.zeros(len(self.sizes), np.intp), np.zeros(len(lengths), bool)
        steps = float((lengths**3 / 2 if self.is_projective else 3 * lengths**2).sum())
        _best_trees.sized(steps)(
            lengths, self.sizes, self.heads, unary, self.is_projective, options, fails
        )
        return options, fails


def _roots_stand_first(shape: Projective, nodes: Array, roots: Array) -> bool:
    """Eisner's algorithm needs words in ascending order, after a single root."""
    places, instance = shape.places, shape.instance
    if (np.diff(places)[instance[1:] == instance[:-1]] <= 0).any():
        return False
    return len(np.unique(roots)) <= 1 and bool(
        (roots < places.min(initial=roots.max(initial=0) + 1)).all()
    )


@kernel
def _best_trees(
    lengths: Array,
    sizes: Array,
    heads: Array,
    unary: Array,
    projective: bool,
    options: Array,
    fails: Array,
) -> None:
    node, arc = 0, 0
    for instance in range(len(lengths)):
        n = lengths[instance] + 1
        weight, option_of = np.full((n, n), -math.inf), np.zeros((n, n), np.intp)
        for word in range(1, n):
            for option in range(sizes[node + word - 1]):
                head = heads[arc]
                if head != word and unary[arc] > weight[word, head]:
                    weight[word, head], option_of[word, head] = unary[arc], option
                arc += 1
        parent = np.zeros(n, np.intp)
        fails[instance] = not (_eisner(weight, parent) if projective else _edmonds(weight, parent))
        for word in range(1, n):
            options[node + word - 1] = option_of[word, parent[word]]
        node += n - 1


@inner
def _edmonds(arcs: Array, parent: Array) -> bool:
    """Follows best arcs from each word, and contracts each cycle that it walks into: O(n²)."""
    n = len(arcs)
    weight, dependent = np.empty((2 * n, n)), np.empty((2 * n, n), np.intp)
    for word in range(n):
        for head in range(n):
            weight[word, head], dependent[word, head] = arcs[word, head], word
    outermost, enclosing = np.arange(n), np.full(2 * n, -1)
    source, path = np.zeros(2 * n, np.intp), np.zeros(2 * n, np.intp)
    walk_of, groups = np.zeros(2 * n, np.intp), n
    walk_of[0] = -1
    for start in range(1, n):
        group, length = outermost[start], 0
        while walk_of[group] == 0:
            top = -math.inf
            for head in range(n):
                if outermost[head] != group and weight[group, head] > top:
                    top, source[group] = weight[group, head], head
            if top == -math.inf:
                return False
            walk_of[group], path[length] = start, group
            group, length = outermost[source[group]], length + 1
            if walk_of[group] == start:
                weight[groups] = -math.inf
                while enclosing[group] < 0:
                    length -= 1
                    member = path[length]
                    enclosing[member] = groups
                    for head in range(n):
                        gain = weight[member, head] - weight[member, source[member]]
                        if gain > weight[groups, head]:
                            weight[groups, head], dependent[groups, head] = (
                                gain,
                                dependent[member, head],
                            )
                for word in range(n):
                    if enclosing[outermost[word]] == groups:
                        outermost[word] = groups
                group, groups = groups, groups + 1
    is_entered = np.zeros(2 * n, np.bool_)
    for group in range(groups - 1, 0, -1):
        if not is_entered[group]:
            inside = dependent[group, source[group]]
            parent[inside] = source[group]
            while inside != group:
                is_entered[inside], inside = True, enclosing[inside]
    return True


@inner
def _eisner(arcs: Array, parent: Array) -> bool:
    """`closed[h, e]` is h with all its descendants up to e; `opened[h, m]` has the arc h → m."""
    n = len(arcs)
    closed, opened = np.full((n, n), -math.inf), np.full((n, n), -math.inf)
    closed_split, opened_split = np.zeros((n, n), np.intp), np.zeros((n, n), np.intp)
    for word in range(n):
        closed[word, word] = 0.0
    for width in range(1, n):
        for left in range(n - width):
            right, top = left + width, -math.inf
            for middle in range(left, right):
                if closed[left, middle] + closed[right, middle + 1] > top:
                    top, opened_split[left, right] = (
                        closed[left, middle] + closed[right, middle + 1],
                        middle,
                    )
            opened[left, right], opened[right, left] = (
                top + arcs[right, left],
                top + arcs[left, right],
            )
            for middle in range(left, right):
                if opened[left, middle + 1] + closed[middle + 1, right] > closed[left, right]:
                    closed[left, right] = opened[left, middle + 1] + closed[middle + 1, right]
                    closed_split[left, right] = middle + 1
                if opened[right, middle] + closed[middle, left] > closed[right, left]:
                    closed[right, left] = opened[right, middle] + closed[middle, left]
                    closed_split[right, left] = middle
    if closed[0, n - 1] == -math.inf:
        return False
    pending = [(0, n - 1)]
    while pending:
        head, edge = pending.pop()
        if head != edge:
            child = closed_split[head, edge]
            parent[child] = head
            left, right = min(head, child), max(head, child)
            middle = opened_split[left, right]
            pending.extend([(child, edge), (left, middle), (right, middle + 1)])
    return True
