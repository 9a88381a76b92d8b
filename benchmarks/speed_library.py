"""Two ready models beside their hand-written ILPs, in milliseconds of CPU for each instance.

    python benchmarks/speed_library.py FOLDER [WORKLOAD ...] [--single]

FOLDER holds ud-english-ewt/ and timebank-dense/. `compression` is the treebank's test sentences
of 30 words, scored by a trigram model of its training part and cut to between 40% and 70%.
`temporal` is the test documents, scored by the ready model trained on the training ones. Both
sides get their scores as arrays, and must find the same optimum.
"""

import argparse
import math
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import baselines_library
import numpy as np
from harness import cpu_time

import ccm
from ccm.tasks import timeml

WORDS = 30
CONTENT = ("NOUN", "PROPN", "VERB")


class Trigrams:
    """A language model with Witten-Bell interpolation."""

    def __init__(self, sentences):
        self.after = defaultdict(Counter)
        for sentence in sentences:
            words = ["<s>", *map(str.lower, sentence), "</s>"]
            for k in range(1, len(words)):
                for start in range(max(0, k - 2), k + 1):
                    self.after[tuple(words[start:k])][words[k]] += 1
        self.totals = {history: seen.total() for history, seen in self.after.items()}

    def probabilities(self, history, words, lower):
        if not (seen := self.after.get(history)):
            return lower
        counts = np.array([seen[word] for word in words])
        return (counts + len(seen) * lower) / (self.totals[history] + len(seen))

    def tables(self, sentence):
        """Each word's surprise, and the table `trigram`."""
        words = ["<s>", *map(str.lower, sentence), "</s>"]
        one = self.probabilities((), words, 1 / len(self.after[()]))
        two = [self.probabilities((word,), words, one) for word in words]
        three = np.log(
            [[self.probabilities((u, v), words, p) for v, p in zip(words, two)] for u in words]
        )
        three[0] += np.log(two[0])[:, None]
        return -np.log(one[1:-1]), three


def compression(folder):
    train, test = (
        ccm.read(next((folder / "ud-english-ewt").glob(f"*-{part}.conllu*")))
        for part in ("train", "test")
    )
    language = Trigrams(sentence["form"] for sentence in train)
    for sentence in test:
        if sentence["n"] == WORDS:
            surprise, trigram = language.tables(sentence["form"])
            yield sentence | {
                "significance": surprise * np.isin(sentence["upos"], CONTENT),
                "trigram": trigram,
                "topical": np.zeros(WORDS, bool),
                "shortest": math.ceil(0.4 * WORDS),
                "longest": math.floor(0.7 * WORDS),
            }


def temporal(folder):
    trained = ccm.load("temporal").fit(timeml.read(folder / "timebank-dense" / "train"))
    for document in timeml.read(folder / "timebank-dense" / "test"):
        scores = trained.predict(document)["order"]
        yield {name: document[name] for name in ("word", "Events", "Pairs")} | {"order": scores}


def measure(name, rows, repeats, single):
    baseline, ours, theirs, slowest = getattr(baselines_library, name), [], [], []
    for _ in range(repeats):
        model = ccm.load(name)
        if single:
            times, results = zip(*(cpu_time(lambda r=row, m=model: m.solve(r)) for row in rows))
            seconds = sum(times)
            slowest.append(max(times))
        else:
            seconds, results = cpu_time(lambda m=model: list(m.solve_many(rows)))
        ours.append(seconds)
        seconds, optima = cpu_time(lambda: [baseline(row) for row in rows])
        theirs.append(seconds)
    for result, optimum in zip(results, optima, strict=True):
        if result.status != "optimal" or abs(result.objective - optimum) > 1e-4:
            raise SystemExit(f"{name}: {result.status} {result.objective}, not {optimum}")
    ccm_ms, tuned_ms = (min(times) / len(rows) * 1e3 for times in (ours, theirs))
    methods = Counter(result.method for result in results).most_common()
    notes = ", ".join(f"{method} {count}" for method, count in methods)
    notes += f"; slowest {min(slowest) * 1e3:.0f} ms" if single else ""
    print(f"{name:12}{ccm_ms:10.1f}{tuned_ms:10.1f}{tuned_ms / ccm_ms:8.1f}x   {notes}", flush=True)


def main():
    workloads = {"compression": compression, "temporal": temporal}
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    cli.add_argument("workloads", nargs="*", default=list(workloads))
    cli.add_argument("--repeats", type=int, default=3, help="the best of so many runs counts")
    cli.add_argument("--single", action="store_true", help="one `solve` call for each instance")
    args = cli.parse_args()
    warnings.simplefilter("ignore", ccm.CCMWarning)
    print(f"{'workload':12}{'ccm':>10}{'tuned':>10}{'ratio':>9}   settled by")
    for name in args.workloads:
        measure(name, list(workloads[name](args.folder)), args.repeats, args.single)


if __name__ == "__main__":
    main()
