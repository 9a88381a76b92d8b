"""`temporal` and `timeline` on MATRES and TimeBank-Dense, without and with their rules.

    python benchmarks/temporal.py FOLDER

FOLDER holds timebank-dense/{train,test}/ and matres/, with tempeval3.tar.gz beside the labels.
F1 is micro-averaged over the relations other than `vague`.
"""

import argparse
import time
import warnings
from collections import Counter
from pathlib import Path

import ccm
from ccm import metrics
from ccm.tasks import timeml

RELATIONS = ("before", "after", "includes", "is_included", "simultaneous", "vague")


def local_answer(tables):
    """What each classifier prefers on its own."""
    values = {"rel": [RELATIONS[k] for k in tables["order"].argmax(axis=1)]}
    if "anchor" in tables:
        values["during"] = tables["anchor"].argmax(axis=1).astype(bool).tolist()
    return values


def report(title, name, train, test):
    model = ccm.load(name)
    trained = model.fit(train)
    scored = [document | trained.predict(document) for document in test]
    began = time.process_time()
    results = list(model.solve_many(scored))
    milliseconds = (time.process_time() - began) / len(test) * 1e3
    statuses = dict(Counter(result.status for result in results))
    pairs = sum(len(document["Pairs"]) for document in test)
    print(f"{name} on {title}: {pairs} pairs, {statuses}, {milliseconds:.0f} ms a document")
    variables = list(results[0].values)
    sides = {
        "without": list(map(local_answer, scored)),
        "with": [result.values for result in results],
        "gold": [{variable: each[variable] for variable in variables} for each in test],
    }
    for side, answers in sides.items():
        broken = Counter()
        for document, values in zip(scored, answers):
            broken.update(model.evaluate(document, values).violations)
        f1 = {
            v: metrics.micro_f1([d[v] for d in test], [a[v] for a in answers], ["vague"]).f1
            for v in variables
        }
        scores = ", ".join(f"{variable} F1 {score:.1%}" for variable, score in f1.items())
        right = metrics.accuracy([d["rel"] for d in test], [a["rel"] for a in answers])
        print(
            f"  {side:8}rel accuracy {right:.1%}, {scores}; violations {dict(broken)}", flush=True
        )


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    folder = cli.parse_args().folder
    warnings.simplefilter("ignore", ccm.CCMWarning)
    dense = [list(timeml.read(folder / "timebank-dense" / part)) for part in ("train", "test")]
    report("TimeBank-Dense", "temporal", *dense)
    report("TimeBank-Dense", "timeline", *dense)
    matres = [ccm.corpora.read(folder / "matres", "temporal", part) for part in ("train", "test")]
    report("MATRES", "temporal", *matres)


if __name__ == "__main__":
    main()
