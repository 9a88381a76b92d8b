"""Pipelines, sequential training and joint inference on CoNLL04, with `entity_relation`.

    python benchmarks/pipelines.py DATA/conll04 [--part dev] [--methods crf]

Mentions are given. Each cell has the entities' accuracy and the relations' F1, as the mean over the
seeds. Options are at their defaults, and the development part chooses nothing.
"""

import argparse
import time
import warnings
from collections import Counter, defaultdict
from itertools import permutations

import numpy as np

import ccm
from ccm import metrics

MODEL = "entity_relation"
TRAININGS = {
    "independent": {"constraints": False},
    "sequential, entities first": {"stages": "ent,rel"},
    "sequential, relations first": {"stages": "rel,ent"},
    "joint": {},
}
INFERENCES = "independent", "entities first", "relations first", "joint"


def usual_labels(train, test):
    """A mention gets its last word's usual type, and neighbours their types' usual relation."""

    def heads(sentence):
        return [sentence["word"][last] for last in sentence["last"]]

    def pairs(types):
        for i, j in permutations(range(len(types)), 2):
            yield i, j, (types[i], types[j], j - i if abs(j - i) == 1 else 0)

    by_word, by_types = defaultdict(Counter), defaultdict(Counter)
    for each in train:
        for head, label in zip(heads(each), each["ent"]):
            by_word[head][label] += 1
        for i, j, key in pairs(each["ent"]):
            by_types[key][each["rel"][i][j]] += 1
    every = Counter(label for each in train for label in each["ent"])
    entities = [[by_word.get(w, every).most_common(1)[0][0] for w in heads(e)] for e in test]
    gold, guess = [], []
    for each, types in zip(test, entities):
        gold.append([each["rel"][i][j] for i, j, _ in pairs(types)])
        usual = (by_types.get(key, Counter(["irrelevant"])) for *_, key in pairs(types))
        guess.append([counts.most_common(1)[0][0] for counts in usual])
    right = metrics.accuracy([each["ent"] for each in test], entities)
    return right, metrics.micro_f1(gold, guess, ["irrelevant"]).f1


def figures(trained, test):
    """For each of `INFERENCES`, the entities' accuracy and the relations' F1."""
    forward, backward = (
        ccm.corpora.evaluate(trained, test, stages=stages, calibration=False).metrics
        for stages in ("ent,rel", "rel,ent")
    )
    sides = "unconstrained", "pipeline", "pipeline", "constrained"
    return [
        (found["ent"]["accuracy"][side], found["rel"]["micro_f1"][side])
        for found, side in zip((forward, forward, backward, backward), sides)
    ]


def cell(shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the folder of CoNLL04")
    parser.add_argument("--part", default="test", choices=["dev", "test"])
    parser.add_argument("--methods", nargs="+", default=["perceptron", "ssvm"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "the gold of", ccm.CCMWarning)
    model = ccm.load(MODEL)
    train, test = (ccm.corpora.read(arguments.data, model, p) for p in ("train", arguments.part))
    print(f"Usual labels: {cell(usual_labels(train, test))}\n")
    print("| Training | Inference:", " | ".join(INFERENCES), "| Deviation of F1 | CPU s |")
    print("| --- " * (len(INFERENCES) + 3) + "|")
    rows = {"independent, logistic": {"method": "local"}}
    for method in arguments.methods:
        rows |= {f"{name}, {method}": {"method": method, **own} for name, own in TRAININGS.items()}
    for name, options in rows.items():
        seeds, began = 1 if options["method"] == "local" else arguments.seeds, time.process_time()
        models = [model.fit(train, seed=seed, **options) for seed in range(seeds)]
        seconds = (time.process_time() - began) / seeds
        found = np.array([figures(each, test) for each in models])
        cells = *map(cell, found.mean(0)), cell([found.std(0)[:, 1].max()]), f"{seconds:.0f}"
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
