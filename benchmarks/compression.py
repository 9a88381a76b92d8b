"""`compression` on Clarke and Lapata's written corpus, without and with its linguistic rules.

    python benchmarks/compression.py FOLDER

FOLDER holds compression/bnc.jsonl.gz and ud-english-ewt/. The ready tagger and parser are trained
on the treebank and analyse the corpus. Every fifth document is held out for the test.
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import ccm
from ccm import library, metrics


def relations(sentence, keep):
    """The kept words whose head is kept too."""
    return [kept and (head == 0 or keep[head - 1]) for kept, head in zip(keep, sentence["head"])]


def report(title, model, judge, test):
    began = time.process_time()
    results = [model.solve(sentence) for sentence in test]
    milliseconds = (time.process_time() - began) / len(test) * 1e3
    # A sentence that the rules do not let shrink stays whole.
    kept = [result.values.get("keep", [True] * s["n"]) for s, result in zip(test, results)]
    gold = [sentence["keep"] for sentence in test]
    arcs = metrics.micro_f1(list(map(relations, test, gold)), list(map(relations, test, kept)))
    broken = Counter()
    for sentence, result in zip(test, results):
        if result.values:
            broken.update(judge.evaluate(sentence, result.values).violations)
    print(
        f"{title}: word F1 {metrics.micro_f1(gold, kept).f1:.1%}, relation F1 {arcs.f1:.1%}, "
        f"rate {sum(map(sum, kept)) / sum(map(len, kept)):.1%}, {milliseconds:.0f} ms, "
        f"{dict(Counter(result.status for result in results))}, violations {dict(broken)}",
        flush=True,
    )


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    args = cli.parse_args()
    warnings.simplefilter("ignore", ccm.CCMWarning)
    train, test = (
        ccm.corpora.read(args.folder / "compression", "compression", part)
        for part in ("train", "test")
    )
    trained = ccm.load("compression").fit(train)
    for sentence in test:
        sentence.update(trained.predict(sentence))
    rate = sum(sum(s["keep"]) for s in test) / sum(s["n"] for s in test)
    print(f"{len(train)} training and {len(test)} test sentences; gold rate {rate:.1%}")
    text = library.model_path("compression").read_text("utf-8")
    ruled = ccm.load("compression")
    report("without", ccm.parse(text[: text.index("# Modifier rules")]), ruled, test)
    report("with", ruled, ruled, test)


if __name__ == "__main__":
    main()
