"""Learning curves on the Cora citations: an HMM, with constraints, CoDL, PR and UEM.

    python benchmarks/semi_supervised.py DATA/citations --plot docs/figures/semi-supervised.svg

Of Cora's distinct references, a fixed 100 are the test set and 100 more serve `--dev`. Each seed
draws labelled references from those outside the test set. The unlabelled ones are the rest of
those, then references from CiteSeerX and FLUX-CiM, all without their tags.
"""

import argparse
import random
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import ccm
from ccm.learn.evaluation.report import evaluate
from ccm.model import context_of
from ccm.tasks import cora

HELD_OUT = 100
OTHER_CORPORA = "citeseerx.tagged.txt", "flux-cim-cs.txt"
# The options of `fit`, and the names of its results without and with constraints at test time.
SYSTEMS = [
    ({}, "HMM", "HMM + constraints"),
    ({"method": "codl", "constraints": False}, "self-training", "self-training + constraints"),
    ({"method": "codl"}, None, "CoDL"),
    ({"method": "pr"}, None, "PR"),
    ({"method": "uem"}, None, "UEM"),
]


def distinct(references, known=()):
    """One reference for each text, case and punctuation aside, less the known ones."""

    def text(reference):
        return "".join(filter(str.isalnum, reference["word"])).lower()

    excluded = set(map(text, known))
    return list({text(each): each for each in references if text(each) not in excluded}.values())


def split(folder, dev):
    """References to draw from, references of other corpora, and those to measure on."""
    references = distinct(cora.read(folder / "cora.tagged.txt"))
    random.Random(0).shuffle(references)
    others = [each for name in OTHER_CORPORA for each in cora.read(folder / name)]
    start = HELD_OUT if dev else 0
    held_out = references[start : start + HELD_OUT]
    return references[start + HELD_OUT :], distinct(others, references), held_out


def trivial(labelled, held_out):
    """The accuracies of the commonest field, and of each word's usual one."""
    by_word, every = defaultdict(Counter), Counter()
    for each in labelled:
        every.update(each["field"])
        for word, field in zip(each["word"], each["field"]):
            by_word[word][field] += 1
    tokens = [pair for each in held_out for pair in zip(each["word"], each["field"])]
    return {
        name: np.mean([known.get(w, every).most_common(1)[0][0] == field for w, field in tokens])
        for name, known in (("the commonest field", {}), ("each word's usual field", by_word))
    }


def measure(arguments):
    """Token accuracies in percent, by system and number of labelled references."""
    pool, others, held_out = split(arguments.data, arguments.dev)
    model, found = ccm.load("citations"), defaultdict(lambda: defaultdict(list))
    for size in arguments.sizes:
        for seed in range(arguments.seeds):
            drawn = random.Random(seed).sample(pool, len(pool))
            rest = drawn[size:] + random.Random(seed).sample(others, len(others))
            unlabeled = [{"word": each["word"]} for each in rest[: arguments.unlabeled]]
            for name, share in trivial(drawn[:size], held_out).items():
                found[name][size].append(100 * share)
            for options, *names in () if arguments.baselines else SYSTEMS:
                more = {"unlabeled": unlabeled, "solver": arguments.solver} if options else {}
                trained = model.fit(drawn[:size], seed=seed, **options, **more)
                report = evaluate(
                    context_of(trained), held_out, None, ["accuracy"], (), arguments.solver
                )
                for name, side in zip(names, ("unconstrained", "constrained")):
                    if name:
                        found[name][size].append(100 * report.metrics["field"]["accuracy"][side])
        print(
            size, {name: np.round(own[size], 1).tolist() for name, own in found.items()}, flush=True
        )
    return found


def plot(found, path):
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, own in found.items():
        values = np.array(list(own.values()))
        style = "o-" if name in ("CoDL", "PR", "UEM") else ".--"
        axes.errorbar(list(own), values.mean(1), values.std(1), fmt=style, capsize=2, label=name)
    axes.set(xscale="log", xlabel="labelled references", ylabel="token accuracy (%)")
    axes.set_xticks(list(own), list(map(str, own)))
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with cora.tagged.txt")
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 10, 20, 300])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--unlabeled", type=int, default=300, help="how many references")
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--dev", action="store_true", help="measure on the development set")
    parser.add_argument("--baselines", action="store_true", help="only the trivial ones")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the gold of", ccm.CCMWarning)
    found = measure(arguments)
    print("\n| Labelled references |", " | ".join(map(str, arguments.sizes)), "|")
    print("| --- " * (len(arguments.sizes) + 1) + "|")
    for name, own in found.items():
        cells = (f"{np.mean(values):.1f} ± {np.std(values):.1f}" for values in own.values())
        print(f"| {name} |", " | ".join(cells), "|")
    print(f"\n{time.process_time():.0f} s of CPU time")
    if arguments.plot:
        plot(found, arguments.plot)


if __name__ == "__main__":
    main()
