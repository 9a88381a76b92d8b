"""How the time and the memory of one solve grow with a set of pairs, on generated data.

python benchmarks/scaling_pairs.py [matching] [sparse] [taxonomy]

Each size runs in a process of its own. The time is the CPU time of a model's first solve, the best
of three models. The peak is that of the whole process, with Python and the data.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from harness import MODELS, cpu_time

import ccm

CANDIDATES = 5
SPARSE = """
set Left  set Right  set Pairs: (Left, Right)
var match[a in Left, b in Right where (a, b) in Pairs]: bool
score log_odds[a in Left, b in Right where (a, b) in Pairs] on match[a, b]
constraint: forall a in Left: count(match[a, b] for b in Right where (a, b) in Pairs) <= 1
constraint: forall b in Right: count(match[a, b] for a in Left where (a, b) in Pairs) <= 1
"""


def matching(pairs, rng):
    """A record has a likely partner, and four random ones of which one in five scores over 0."""
    records = pairs // CANDIDATES
    steps = rng.integers(1, records // CANDIDATES, (records, CANDIDATES)).cumsum(axis=1)
    right = (rng.permutation(records)[:, None] + steps - steps[:, :1]) % records
    log_odds = rng.normal(-1.25, 1.5, right.shape)
    log_odds[:, 0] += 3
    left = np.arange(records).repeat(CANDIDATES)
    data = {"Left": records, "Right": records, "log_odds": log_odds.ravel().tolist()}
    data["Pairs"] = np.column_stack([left, right.ravel()]).tolist()
    return (MODELS / "matching.ccm").read_text(), data


def sparse(pairs, rng):
    """The same problem, with two indices and a `where`, and with the scores as nested dicts."""
    data, log_odds = matching(pairs, rng)[1], {}
    for (left, right), score in zip(data["Pairs"], data["log_odds"]):
        log_odds.setdefault(left, {})[right] = score
    return SPARSE, data | {"log_odds": log_odds}


def taxonomy(labels, rng):
    """A random tree, in which one label in ten has a second parent."""
    children = np.concatenate([np.arange(1, labels), np.arange(10, labels, 10)])
    parents = (rng.random(len(children)) * children).astype(int)
    data = {
        "Labels": labels,
        "IsA": np.unique(np.column_stack([children, parents]), axis=0).tolist(),
        "log_odds": rng.normal(-2, 1.5, labels).tolist(),
        "exclusive": (rng.random(labels) < 0.05).tolist(),
        "abstract": (rng.random(labels) < 0.05).tolist(),
    }
    return (MODELS.parents[1] / "models/taxonomy.ccm").read_text(), data


SIZES = {
    matching: (10_000, 100_000, 1_000_000),
    sparse: (100_000, 1_000_000),
    taxonomy: (10_000, 100_000),
}


def measure(case, size):
    text, data = case(size, np.random.default_rng(0))
    times = []
    for _ in range(3):
        model = ccm.parse(text)
        seconds, result = cpu_time(lambda model=model: model.solve(data))
        assert result.status == "optimal"
        times.append(seconds)
    return min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, result.method


def main():
    cases = {case.__name__: case for case in SIZES}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("cases", nargs="*", default=list(cases))
    print("| Case | Pairs or labels | Seconds | Growth | Peak MB | Growth | Method |")
    print("| --- " * 7 + "|")
    for name in cli.parse_args().cases:
        before = None
        for size in SIZES[cases[name]]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, peak, method = process.submit(measure, cases[name], size).result()
            growth = [f"{a / b:.1f}×" for a, b in zip((seconds, peak), before or ())] or ["", ""]
            cells = (
                name,
                f"{size:,}",
                f"{seconds:.3f}",
                growth[0],
                f"{peak:,.0f}",
                growth[1],
                method,
            )
            print("|", " | ".join(cells), "|", flush=True)
            before = seconds, peak


if __name__ == "__main__":
    main()
