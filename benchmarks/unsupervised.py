"""Part-of-speech tagging from a tag dictionary and raw text, by unified EM at several temperatures.

    python benchmarks/unsupervised.py DATA/ud-english-ewt

The dictionary has the tags that each word takes in the training part, without their counts. EM
reads a random sample of that part, less its tags. It starts from uniform scores, or from a
few other sentences, which have no share in later rounds. The cells are token accuracies on the
development part. The test part scores only the temperature that is best there, and the baselines.
"""

import argparse
import gc
import random
import time
from statistics import fmean

import ccm
from ccm import metrics


def sentences(folder, part):
    found = ccm.corpora.read(folder, part=part)
    return [{"form": each["form"], "upos": each["upos"]} for each in found]


def accuracy(trained, examples):
    answers = [result["upos"] for result in trained.solve_many(examples)]
    return 100 * metrics.accuracy([each["upos"] for each in examples], answers)


def random_allowed_tag(trained, examples):
    """The expected accuracy of a uniform choice among the dictionary's tags."""
    return 100 * fmean(
        fmean(values == [gold] for values, _ in listed)
        for each in examples
        for gold, listed in zip(each["upos"], trained.predict(each)["tags"])
    )


def row(*cells):
    shown = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the folder of a treebank")
    parser.add_argument("--temperatures", type=float, nargs="+", default=[0, 0.25, 0.5, 0.75, 1])
    parser.add_argument("--labeled", type=int, nargs="+", default=[0, 10, 80])
    parser.add_argument("--unlabeled", type=int, default=2000, help="how many sentences")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    ruled = ccm.load("unsupervised_tagging")
    models = {"none": ruled.without("verb"), "verb": ruled}
    train, dev, test = (sentences(arguments.data, part) for part in ("train", "dev", "test"))
    gc.freeze()  # Or each collection would walk the corpus.
    random.Random(0).shuffle(train)
    raw = [{"form": each["form"]} for each in train[-arguments.unlabeled :]]

    def fit(model, labeled, **options):
        shared = {"dictionary": "tags", "unlabeled": raw, "rounds": arguments.rounds}
        return model.fit(train, method="uem", labeled=labeled, **shared, **options)

    temperatures = arguments.temperatures
    row("Labelled", "Rule", "Before EM", *(f"T = {t:g}" for t in temperatures), "Best T", "Test")
    row(*["---"] * (len(temperatures) + 5))
    supervised = fit(models["none"], len(train), gamma=1)
    chance = random_allowed_tag(supervised, dev)
    for labeled in arguments.labeled:
        for name, model in models.items():
            before = accuracy(fit(model, labeled, gamma=1), dev) if labeled else chance
            trained = {t: fit(model, labeled, gamma=0, temperature=t) for t in temperatures}
            found = {t: accuracy(each, dev) for t, each in trained.items()}
            best = max(found, key=found.get)
            row(labeled, name, before, *found.values(), f"{best:g}", accuracy(trained[best], test))
    print(f"\nOn the test part, a random allowed tag: {random_allowed_tag(supervised, test):.1f}")
    print(f"The same model from all {len(train):,} labelled: {accuracy(supervised, test):.1f}")
    print(f"{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
