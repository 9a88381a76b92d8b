"""Multi-label classification of Reuters-21578's ten most frequent topics, in five ways.

    python benchmarks/csi_multi_label.py FOLDER [--learner "svm(C = 0.1)"] [--dev]

FOLDER holds cats.txt.gz and documents.tar.gz. A document is the set of its words, without stop
words and those that training has five times or fewer. It counts if it has one of the ten topics.
The baseline gives every document the commonest set of topics, and `--baseline` stops after it.

That leaves 6,489 training and 2,545 test documents, where the thesis has 5,924 and 2,318.
"""

import argparse
from collections import Counter
from itertools import combinations
from pathlib import Path

from csi_sequences import scored, show, variant, with_tables
from sklearn.metrics import mutual_info_score

import ccm
from ccm import metrics
from ccm.tasks import reuters

DECLARATIONS = """
set Topics
set Words
set Pairs: (Topics, Topics)
input word[Words]: str
var topic[Topics]: bool
"""
SIMPLER = {
    "micro-label": "meso one[t in Topics] on topic[t] learn {} per t",
    "macro-label": "meso every on (topic[t] for t in Topics) learn {}",
    "meso-label": "meso pair[(a, b) in Pairs] on topic[a], topic[b] learn {} per a, b",
}


def disjoint_pairs(train):
    """The pairing of the topics with the most mutual information."""
    topics = train[0]["Topics"]
    columns = {t: [example["topic"][t] for example in train] for t in topics}
    information = {a: dict.fromkeys(topics, 0.0) for a in topics}
    for a, b in combinations(topics, 2):
        information[a][b] = mutual_info_score(columns[a], columns[b])
    partners = ccm.parse("""
        set Topics
        var partner[Topics]: Topics
        score information[t in Topics] on partner[t]
        constraint: forall t in Topics: partner[t] != t and partner[partner[t]] == t
    """).solve({"Topics": topics, "information": information})["partner"]
    return [[a, b] for a, b in partners.items() if a < b]


def figures(report, side="constrained"):
    return {metric: values[side] for metric, values in report.metrics["topic"].items()}


def baseline(train, test):
    [(usual, _)] = Counter(tuple(example["topic"].items()) for example in train).most_common(1)
    pair = [example["topic"] for example in test], [dict(usual)] * len(test)
    f1 = {f.__name__: f(*pair).f1 for f in (metrics.micro_f1, metrics.macro_f1)}
    show("baseline", f1 | {"instance_accuracy": metrics.instance_accuracy(*pair)})


def run(train, test, learner):
    pairs = disjoint_pairs(train)
    print(f"{len(train):,} training and {len(test):,} test documents; disjoint pairs: {pairs}")
    paired = [[example | {"Pairs": pairs} for example in part] for part in (train, test)]
    for title, meso in SIMPLER.items():
        model = ccm.parse(f"{DECLARATIONS}{meso.format(learner)} from bag(word[j] for j in Words)")
        show(title, figures(scored(model.fit(paired[0]), paired[1])))
    trained = variant("multi_label", learner=learner).fit(train)
    tables = with_tables(trained, test)
    report = scored(trained, test, [table | {"number": []} for table in tables])
    for title, side in {"oracle": "oracle", "saboteur": "saboteur", "CSI": "constrained"}.items():
        show(title, figures(report, side))
    report = scored(trained, test, tables)
    show("CSI with the count", figures(report))
    show("base accuracy", report.base_accuracy)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--learner", default="knn(k = 15)", help="as it stands after `learn`")
    parser.add_argument("--dev", action="store_true", help="test on a fifth of the training part")
    parser.add_argument("--baseline", action="store_true", help="train no classifier")
    arguments = parser.parse_args()
    train, test = reuters.read(arguments.folder)
    if arguments.dev:
        train, test = train[: len(train) * 4 // 5], train[len(train) * 4 // 5 :]
    train, test = reuters.examples(train, test)
    baseline(train, test)
    if not arguments.baseline:
        run(train, test, arguments.learner)


if __name__ == "__main__":
    main()
