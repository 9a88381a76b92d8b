"""How ccm grows: with the length of a chain, and with the length of a stream.

python benchmarks/scaling.py FOLDER [chain] [stream]
"""

import argparse
import itertools
import resource
import time
from pathlib import Path

import baselines
import numpy as np
from harness import MODELS, cpu_time

import ccm

TRANSITIONS = "score move on tag[i-1], tag[i] for i in Tokens where i > 0"


def chain(folder):
    """Random scores, which break the BIO rule far more often than a tagger's do."""
    common, rng = baselines.load("ner", folder)[1], np.random.default_rng(0)
    for title, extra in (("BIO rule", ""), ("BIO rule and transitions", TRANSITIONS)):
        costs = []
        for tokens in (1_000, 10_000):
            data = {"emit": rng.normal(size=(tokens, 9)), "move": rng.normal(size=(9, 9))}
            models = [ccm.load(MODELS / "ner.ccm").extend(extra) for _ in range(8)]
            seconds = min(cpu_time(lambda m=m, d=data: m.solve(d, common))[0] for m in models[1:])
            assert models[0].solve(data, common).status == "optimal"
            costs.append(seconds)
        short, long = costs
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        times = f"{short * 1e3:.1f} -> {long * 1e3:.1f} ms ({long / short:.1f}x)"
        print(f"{title}: {times}, peak {peak:.0f} MB")


def stream(folder, total=1_000_000):
    rows, common = baselines.load("ner", folder)
    results = ccm.load(MODELS / "ner.ccm").solve_many(itertools.cycle(rows), common)
    began = time.perf_counter()
    for count, result in enumerate(itertools.islice(results, total), 1):
        assert result.status == "optimal"
        if count in (total // 10, total):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            rate = count / (time.perf_counter() - began)
            print(f"{count:,} ner instances: {rate:,.0f} a second, peak {peak:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stream, chain)}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    cli.add_argument("parts", nargs="*", default=list(parts))
    args = cli.parse_args()
    for part in args.parts:
        parts[part](args.folder)
