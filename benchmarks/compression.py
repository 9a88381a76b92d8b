"""`compression` on Clarke and Lapata's written corpus, beside baselines that keep as many words.

    python benchmarks/compression.py FOLDER [--dev]

FOLDER holds compression/bnc.jsonl.gz and ud-english-ewt/. Word F1 rises with the length of an
answer, so every system keeps the same number of words: the gold's, and then 70% of the sentence.
`--dev` holds out every fourth training document in place of the test part.
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import ccm
from ccm.tasks.compression import documents

RATE = 0.7
_RESAMPLES = 1000


def relations(sentence, keep):
    """The kept words whose head is kept too."""
    return keep & np.array([True, *keep])[sentence["head"]]


def counts(gold, found):
    """For each sentence, the numerator and the denominator of F1."""
    return np.array([(2 * np.sum(a & b), np.sum(a) + np.sum(b)) for a, b in zip(gold, found)])


def f1(rows):
    right, total = np.moveaxis(rows.sum(axis=-2), -1, 0)
    return 100 * right / total


def best(scores, length):
    return np.argsort(np.argsort(-scores, kind="stable")) < length


def answers(trained, test, lengths):
    """Each system's name and kept words. The first is the one that the others are compared with."""
    draw, sized = np.random.default_rng(0), list(zip(test, lengths))
    yield "the first words", [np.arange(s["n"]) < k for s, k in sized]
    yield "the first words and the last", [np.roll(np.arange(s["n"]) < k, -1) for s, k in sized]
    yield "random words", [best(draw.random(s["n"]), k) for s, k in sized]
    words = trained.without("trigram")
    odds = [np.diff(words.predict(sentence)["significance"])[:, 0] for sentence in test]
    yield "the word classifier alone", list(map(best, odds, lengths))
    began = time.process_time()
    results = list(trained.solve_many(s | {"shortest": k, "longest": k} for s, k in sized))
    milliseconds = (time.process_time() - began) / len(test) * 1e3
    print(f"  ({dict(Counter(r.status for r in results))}, {milliseconds:.0f} ms a sentence)")
    kept = (result.values.get("keep", [False] * s["n"]) for s, result in zip(test, results))
    yield "compression", list(map(np.array, kept))


def report(trained, test, lengths):
    gold = [np.array(sentence["keep"]) for sentence in test]
    samples = np.random.default_rng(0).integers(len(test), size=(_RESAMPLES, len(test)))
    grammar = ccm.load("compression").without("significance", "trigram", "length", "discourse")
    grammar, first = grammar.without("start", "flow", "kept"), None
    for title, kept in [*answers(trained, test, lengths), ("the gold", gold)]:
        words = counts(gold, kept)
        first = words if first is None else first
        low, high = np.quantile(f1(words[samples]) - f1(first[samples]), [0.025, 0.975])
        arcs = counts(map(relations, test, gold), map(relations, test, kept))
        values = ({"keep": own, "gram": np.zeros((len(own) + 2,) * 3, bool)} for own in kept)
        broken = sum(sum(grammar.evaluate(*each).violations.values()) for each in zip(test, values))
        print(
            f"  {title:30}word F1 {f1(words):.1f} ({low:+.1f} to {high:+.1f} on the first words), "
            f"relation F1 {f1(arcs):.1f}, {broken} violations of the grammar rules",
            flush=True,
        )


def main():
    cli = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    cli.add_argument("folder", type=Path)
    cli.add_argument("--dev", action="store_true")
    args = cli.parse_args()
    warnings.simplefilter("ignore", ccm.CCMWarning)
    train = ccm.corpora.read(args.folder / "compression", "compression", "train")
    if args.dev:
        parts = documents(train)
        train = [s for k, document in enumerate(parts) if k % 4 for s in document]
        test = [sentence for document in parts[::4] for sentence in document]
    else:
        test = ccm.corpora.read(args.folder / "compression", "compression", "test")
    trained = ccm.corpora.train("compression", train)
    lengths = [sum(sentence["keep"]) for sentence in test]
    rate = sum(lengths) / sum(sentence["n"] for sentence in test)
    print(f"{len(train)} training and {len(test)} test sentences")
    print(f"keeping every word: word F1 {200 * rate / (1 + rate):.1f}")
    print(f"at the gold's length, {rate:.1%} of the words:")
    report(trained, test, lengths)
    print(f"at {RATE:.0%} of each sentence:")
    report(trained, test, [round(RATE * sentence["n"]) for sentence in test])


if __name__ == "__main__":
    main()
