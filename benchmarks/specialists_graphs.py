"""The specialists for assignments, flows, cuts and clusters. See specialists.py."""

import itertools

import baselines
import numpy as np


def tracking(common):
    from scipy.optimize import linear_sum_assignment

    def solve(d):
        gain = np.maximum(d["overlap"], 0)
        chosen, match = linear_sum_assignment(gain, maximize=True), np.zeros(gain.shape, bool)
        gained = gain[chosen]
        match[chosen] = gained > 0
        return gained.sum(), match.tolist()

    return solve


def pair_columns(d):
    return np.fromiter(itertools.chain.from_iterable(d["Pairs"]), int).reshape(-1, 2).T


def costs(scores):
    """The flow solver takes whole costs, and these scores have three decimals."""
    return np.round(-1000 * scores).astype(int)


def matching(common):
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    def solve(d):
        (left, right), odds, n, m = pair_columns(d), d["log_odds"], d["Left"], d["Right"]
        good, flow, match = odds > 0, SimpleMinCostFlow(), np.zeros(len(odds), bool)
        add_arcs = flow.add_arcs_with_capacity_and_unit_cost
        arcs = add_arcs(left[good], n + right[good], np.ones(good.sum(), int), costs(odds[good]))
        add_arcs(np.arange(n + m), np.full(n + m, n + m), np.ones(n + m, int), np.zeros(n + m, int))
        flow.set_nodes_supplies(np.r_[np.arange(n), n + m], np.r_[np.ones(n, int), -n])
        flow.solve()
        match[good] = flow.flows(arcs)
        return odds[match].sum(), match.tolist()

    return solve


def routing(common):
    from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

    def solve(d):
        (n, k), flow = d["fit"].shape, SimpleMinCostFlow()
        tickets, queues = np.indices((n, k)).reshape(2, -1)
        add_arcs = flow.add_arcs_with_capacity_and_unit_cost
        arcs = add_arcs(tickets, n + queues, np.ones(n * k, int), costs(d["fit"].ravel()))
        add_arcs(n + np.arange(k), np.full(k, n + k), d["capacity"], np.zeros(k, int))
        flow.set_nodes_supplies(np.arange(n + k + 1), np.r_[np.ones(n, int), np.zeros(k, int), -n])
        flow.solve()
        return -flow.optimal_cost() / 1000, flow.flows(arcs).reshape(n, k).argmax(1).tolist()

    return solve


def ontology(common):
    """The best closed set is a minimum cut."""
    import maxflow

    child, parent = np.array(common["IsA"]).T
    uncut, nothing = np.full(len(child), 1e9), np.zeros(len(child))

    def solve(d):
        odds, graph = d["log_odds"], maxflow.GraphFloat(common["Terms"], len(child))
        nodes = graph.add_nodes(len(odds))
        graph.add_edges(child, parent, uncut, nothing)
        graph.add_grid_tedges(nodes, np.maximum(odds, 0), np.maximum(-odds, 0))
        graph.maxflow()
        has = ~graph.get_grid_segments(nodes)
        return odds[has].sum(), has.tolist()

    return solve


def lazy_triangles(n, first, second, odds):
    """An ILP over the pairs, whose rows of transitivity are added once they are violated."""
    p, column = baselines.Ilp(), np.full((n, n), -1)
    column[first, second] = column[second, first] = [p.var(o) for o in odds.tolist()]

    def violated(x):
        link = np.append(x, 0)[column]
        middle, end = np.nonzero(link > 1e-6)
        later = np.searchsorted(middle, middle, "right") - np.arange(len(middle)) - 1
        a = np.repeat(np.arange(len(middle)), later)
        b = a + 1 + np.arange(len(a)) - np.repeat(np.cumsum(later) - later, later)
        j, i, k = middle[a], end[a], end[b]
        bad = link[i, j] + link[j, k] - link[i, k] > 1 + 1e-6
        sides = zip(
            column[i, j][bad].tolist(), column[j, k][bad].tolist(), column[i, k][bad].tolist()
        )
        return [
            (c, (1, 1, -1), -np.inf, 1) if c[2] >= 0 else (c[:2], (1, 1), -np.inf, 1) for c in sides
        ]

    p.violated = violated
    return p


def clusters(n, first, second, odds):
    """No best cluster spans two components of the attracting pairs. Most of those are cliques."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    attracts = odds > 0
    graph = coo_array((odds[attracts], (first[attracts], second[attracts])), (n, n))
    part = connected_components(graph, directed=False)[1]
    size, inside = np.bincount(part), np.flatnonzero(part[first] == part[second])
    is_clique = np.bincount(part[first[attracts]], minlength=len(size)) == size * (size - 1) // 2
    is_easy = is_clique[part[first[inside]]]
    objective, hard = odds[inside[is_easy]].sum(), inside[~is_easy]
    hard = hard[np.argsort(part[first[hard]], kind="stable")]
    starts = np.flatnonzero(np.diff(part[first[hard]])) + 1
    for pairs in np.split(hard, starts) if len(hard) else ():
        members, places = np.unique([first[pairs], second[pairs]], return_inverse=True)
        program = lazy_triangles(len(members), *places.reshape(2, -1), odds[pairs])
        objective += baselines.tuned(program)
    return objective, None


def dedupe(common):
    return lambda d: clusters(d["Records"], *pair_columns(d), d["log_odds"])


def coref(common):
    def solve(d):
        upper = np.triu_indices(len(d["pair"]), 1)
        return clusters(len(d["pair"]), *upper, d["pair"][upper])

    return solve
