"""Dependency parsing on Universal Dependencies treebanks, with gold tags.

    python benchmarks/csi_parsing.py best FOLDER...        # the model dependency_parsing
    python benchmarks/csi_parsing.py ablation FOLDER...    # the model csi_parsing

Each FOLDER holds a *-train.conllu.gz and a *-test.conllu.gz. Punctuation counts, and relations
are compared with their subtypes. `--train`, `--test` and `--longest` choose a subset.

The thesis uses memory-based learners throughout, and Eisner's algorithm. `csi_parsing` predicts
dependencies and directions by logistic regression, and is solved exactly, so a relation in a frame
is rewarded once however many arcs have it.
"""

import argparse
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from csi_sequences import with_tables

import ccm
from ccm import metrics

PROJECTIVE = "constraint uncrossed: projective(head)"
ONE_SUBJECT = """constraint one_subject: forall h in Words where upos[h] == "VERB":
    count(head[m] == h and starts_with(deprel[m], "nsubj") for m in Words) <= 1"""
ABLATIONS = {
    "dep": ["modifiers", "direction"],
    "dep+mod": ["direction"],
    "dep+dir": ["modifiers"],
    "dep+mod+dir": [],
}


def spread(sentences: list[dict], most: int | None) -> list[dict]:
    """At most so many, evenly spaced."""
    count = min(most or len(sentences), len(sentences))
    return [sentences[k * len(sentences) // count] for k in range(count)]


def scores(sentences: list[dict], heads: list[list], found: list[list]) -> str:
    gold, labels = ([s[name] for s in sentences] for name in ("head", "deprel"))
    shares = {
        "LAS": metrics.las(gold, heads, labels, found),
        "UAS": metrics.uas(gold, heads),
        "LA": metrics.accuracy(labels, found),
    }
    return "  ".join(f"{name} {100 * share:.2f}" for name, share in shares.items())


def report(title: str, model: ccm.Model, sentences: list[dict], seconds: float) -> list[ccm.Result]:
    """Print the scores. A sentence with no answer counts as wrong."""
    began = time.process_time()
    results = list(model.solve_many(sentences, time_limit=seconds))
    heads, found = (
        [r[name] if r.values else [-1] * s["n"] for s, r in zip(sentences, results)]
        for name in ("head", "deprel")
    )
    ways = Counter(r.method if r.status == "optimal" else r.status for r in results)
    figures = scores(sentences, heads, found)
    print(f"  {title:28}{figures}  {time.process_time() - began:.1f} s  {dict(ways)}", flush=True)
    return results


def report_baseline(train: list[dict], test: list[dict]) -> None:
    """Each word gets the relation and the offset to its head that are commonest for its tag."""
    counts = defaultdict(Counter)
    for s in train:
        for m, (tag, h, relation) in enumerate(zip(s["upos"], s["head"], s["deprel"]), 1):
            counts[tag][h and h - m, relation] += 1
    usual = {tag: own.most_common(1)[0][0] for tag, own in counts.items()}
    guesses = [[usual.get(tag, (1, "dep")) for tag in s["upos"]] for s in test]
    heads = [[offset and m + offset for m, (offset, _) in enumerate(own, 1)] for own in guesses]
    found = [[relation for _, relation in own] for own in guesses]
    print(f"  {'baseline':28}{scores(test, heads, found)}")


def trained(name: str, train: list[dict]) -> ccm.Model:
    began = time.process_time()
    model = ccm.load(name).fit(train)
    print(f"  {name} trained in {time.process_time() - began:.0f} s", flush=True)
    return model


def best(train: list[dict], test: list[dict], seconds: float) -> None:
    model = trained("dependency_parsing", train)
    results = report("non-projective", model, test, seconds)
    report("projective", model.extend(PROJECTIVE), test, seconds)
    # The rule can change only the answers that break it.
    if broken := [s for s, r in zip(test, results) if r.values and has_two_subjects(s, r)]:
        report(f"{len(broken)} with two subjects", model, broken, seconds)
        report("the same, with the rule", model.extend(ONE_SUBJECT), broken, seconds)


def has_two_subjects(sentence: dict, result: ccm.Result) -> bool:
    arcs = zip(result["head"], result["deprel"])
    subjects = Counter(head for head, relation in arcs if relation.startswith("nsubj"))
    return any(count > 1 and sentence["upos"][h - 1] == "VERB" for h, count in subjects.items())


def ablation(train: list[dict], test: list[dict], seconds: float) -> None:
    """The thesis's Tables 5.2 to 5.4. Every row decodes the same predictions."""
    model = trained("csi_parsing", train)
    test = with_tables(model, test)
    report_predictors(test)
    report_oracle(test)
    for title, left_out in ABLATIONS.items():
        report(title, model.without(*left_out), test, seconds)
    report("dep+mod+dir, projective", model.extend(PROJECTIVE), test, seconds)


def predicted_arcs(row: list) -> dict[int, str]:
    """A word's predicted heads, each with its relation, from its row of `dependency`."""
    firsts = {h: listed[0][0][0] for h, listed in enumerate(row) if listed}
    return {h: relation for h, relation in firsts.items() if relation != "norel"}


def report_oracle(test: list[dict]) -> None:
    """A word has its gold head, relation or both if one of its predicted arcs has them."""
    right = Counter()
    for s in test:
        for row, head, relation in zip(s["dependency"], s["head"], s["deprel"]):
            arcs = predicted_arcs(row)
            right["LAS"] += arcs.get(head) == relation
            right["UAS"] += head in arcs
            right["LA"] += relation in arcs.values()
    words = sum(s["n"] for s in test)
    figures = "  ".join(f"{name} {100 * count / words:.2f}" for name, count in right.items())
    print(f"  {'oracle':28}{figures}")


def report_predictors(test: list[dict]) -> None:
    """Each classifier's own precision and recall. An arc beyond the limit is not its miss."""
    gold, found = ({name: set() for name in ("dep", "mod", "dir")} for _ in range(2))
    for k, s in enumerate(test):
        for m, (h, relation) in enumerate(zip(s["head"], s["deprel"]), 1):
            row = s["dependency"][m - 1]
            gold["dep"] |= {(k, m, h, relation)} if row[h] else set()
            gold["mod"] |= {(k, h, relation)} if h else set()
            gold["dir"].add((k, m, int(np.sign(h - m)) if h else 0))
            found["dep"] |= {(k, m, *arc) for arc in predicted_arcs(row).items()}
            frame = zip([d for d in s["Relation"] if d != "norel"], s["modifiers"][m - 1][0][0])
            found["mod"] |= {(k, m, label) for label, is_in in frame if is_in}
            found["dir"].add((k, m, s["direction"][m - 1][0][0][0]))
    for name in gold:
        right = 100 * len(gold[name] & found[name])
        precision, recall = right / max(len(found[name]), 1), right / len(gold[name])
        print(f"  {name} classifier: precision {precision:.2f}, recall {recall:.2f}")


EXPERIMENTS = {"best": best, "ablation": ablation}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--train", type=int, help="the most sentences to train on")
    parser.add_argument("--test", type=int, help="the most sentences to parse")
    parser.add_argument("--longest", type=int, default=10**6, help="the most words in one")
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    parser.add_argument("--seconds", type=float, default=30, help="the time limit for a sentence")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ccm.CCMWarning)
    for folder in options.folders:
        train, test = (
            [sentence for path in folder.glob(f"*-{split}.conllu*") for sentence in ccm.read(path)]
            for split in ("train", options.split)
        )
        if not (train and test):
            parser.error(f"{folder} lacks a train or {options.split} file")
        train = spread(train, options.train)
        test = spread([s for s in test if s["n"] <= options.longest], options.test)
        print(f"{folder.name}: {len(train)} training sentences, {len(test)} to parse", flush=True)
        report_baseline(train, test)
        EXPERIMENTS[options.experiment](train, test, options.seconds)


if __name__ == "__main__":
    main()
