"""Exact log Z of public graphical models, and the count of a public set of clauses.

    python benchmarks/sums.py FOLDER

hard_cases.py reads the files, which are in FOLDER/hard. The rival is variable elimination in
NumPy, in a min-fill order, and gives log Z alone; ccm gives every marginal too. Times are
milliseconds of CPU. ccm's first call includes grounding and, for clauses, compiling. With PyTorch,
scores for the clauses' labels are also trained with each loss.
"""

import functools
import importlib.util
import itertools
import math
import sys
from pathlib import Path

import hard_cases
import numpy as np
from harness import best_times, cpu_time, figure, print_header, print_row

import ccm


def min_fill_order(scopes):
    neighbours = {}
    for scope in scopes:
        for v in scope:
            neighbours.setdefault(v, set()).update(u for u in scope if u != v)

    def fill(v):
        missing = sum(b not in neighbours[a] for a, b in itertools.combinations(neighbours[v], 2))
        return missing, len(neighbours[v])

    fills = {v: fill(v) for v in neighbours}
    while fills:
        yield (v := min(fills, key=fills.get))
        del fills[v]
        near = neighbours.pop(v)
        for u in near:
            neighbours[u] = (neighbours[u] | near) - {u, v}
        fills |= {u: fill(u) for u in near.union(*(neighbours[u] for u in near))}


def eliminate(sizes, tables):
    """Each table's axes are kept in the order of elimination, and its largest weight at 1."""
    rank = {v: k for k, v in enumerate(min_fill_order([scope for scope, _ in tables]))}
    buckets, log_z = {v: [] for v in rank}, 0.0
    for scope, scores in tables:
        axes = np.argsort([rank[v] for v in scope])
        scope, log_z = [scope[k] for k in axes], log_z + scores.max()
        buckets[scope[0]].append((scope, np.exp(scores - scores.max()).transpose(axes)))
    for bucket in buckets.values():
        scope = sorted({v for own, _ in bucket for v in own}, key=rank.get)
        parts = [w.reshape([sizes[v] if v in own else 1 for v in scope]) for own, w in bucket]
        weights = functools.reduce(np.multiply, sorted(parts, key=np.size)).sum(0)
        log_z += math.log(top := weights.max())
        if scope[1:]:
            buckets[scope[1]].append((scope[1:], weights / top))
    return log_z


def timed_marginals(text, data):
    model = ccm.parse(text)
    first, found = cpu_time(lambda: model.marginals(data))
    assert found.exact
    [again] = best_times([lambda: model.marginals(data)], 3)
    return found.log_z, figure(1000 * first), figure(1000 * again)


def train(text, labels):
    """Each loss before and after 30 steps on 32 allowed answers, and the time for one step."""
    import torch

    from ccm.torch import Layer

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layer = Layer(ccm.parse(text))
    gold = layer.decode({"s": torch.randn(32, labels)})
    losses = {
        "likelihood": lambda s: layer.likelihood_loss({"s": s}, gold),
        "hinge": lambda s: layer.hinge_loss({"s": s}, gold),
        "semantic": lambda s: layer.semantic_loss({"s": s}),
    }

    def descend(loss):
        scores = torch.zeros(32, labels, requires_grad=True)
        optimiser = torch.optim.Adam([scores], lr=0.2)
        for _ in range(30):
            optimiser.zero_grad()
            (value := loss(scores)).backward()
            optimiser.step()
            yield value.item()

    print_header("Loss", "First", "Last", "A step")
    for title, loss in losses.items():
        seconds, values = cpu_time(functools.partial(list, descend(loss)))
        print_row(title, f"{values[0]:.2f}", f"{values[-1]:.2f}", figure(1000 * seconds / 30))


def main(folder):
    files = hard_cases.files(Path(folder))
    timed_marginals("var x: bool  var y: bool  constraint: x or y", {})  # The imports.
    print_header("File", "Result", "NumPy", "ccm", "again")
    for path in files.values():
        if ".uai" in path.suffixes:
            log_z, *times = timed_marginals(*hard_cases.public(path))
            rival = functools.partial(eliminate, *hard_cases.factors(path))
            assert math.isclose(log_z, rival(), abs_tol=1e-6)
            [theirs] = best_times([rival], 3)
            print_row(f"`{path.name}`", f"log Z {log_z:.4f}", figure(1000 * theirs), *times)
    if "road_r.cnf" not in files:
        return
    text, data = hard_cases.public(files["road_r.cnf"])
    log_z, *times = timed_marginals(text, data)
    print_row("`road_r.cnf`", f"{math.exp(log_z):,.0f} answers", "", *times)
    if importlib.util.find_spec("torch"):
        print()
        train(text, len(data["s"]))


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
