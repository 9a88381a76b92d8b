"""Dependency parsing on Universal Dependencies treebanks, with gold tags.

    python benchmarks/csi_parsing.py best FOLDER...        # the model dependency_parsing
    python benchmarks/csi_parsing.py arcs FOLDER...        # the model csi_arc_parsing
    python benchmarks/csi_parsing.py ablation FOLDER...    # the model csi_parsing

Each FOLDER holds a *-train.conllu.gz and a *-test.conllu.gz. Punctuation counts, and relations
are compared with their subtypes. `--train`, `--test` and `--longest` choose a subset.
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


def single_arcs(train: list[dict], test: list[dict], seconds: float) -> None:
    began = time.process_time()
    model = ccm.load("csi_arc_parsing").fit(train)
    print(f"  trained in {time.process_time() - began:.0f} s", flush=True)
    report_arcs(model, with_tables(model, test), seconds)


def report_arcs(model: ccm.Model, test: list[dict], seconds: float) -> None:
    """First as in the thesis's Table 5.2, with one prediction for each pair and nothing else."""
    first = [
        s | {"dependency": [[pair and pair[:1] for pair in row] for row in s["dependency"]]}
        for s in test
    ]
    report_oracle(first)
    report("dep", model.without("attached", "direction"), first, seconds)
    report("the whole model", model, test, seconds)


def report_oracle(test: list[dict]) -> None:
    """A word has its gold head, relation or both if one of its predicted arcs has them."""
    right, words, predicted = Counter(), 0, 0
    for s in test:
        for row, head, relation in zip(s["dependency"], s["head"], s["deprel"]):
            labels = [listed[0][0][0] if listed else "norel" for listed in row]
            words, predicted = words + 1, predicted + len(labels) - labels.count("norel")
            right["LAS"] += labels[head] == relation
            right["UAS"] += labels[head] != "norel"
            right["LA"] += relation in labels
    figures = "  ".join(f"{name} {100 * count / words:.2f}" for name, count in right.items())
    print(f"  {'oracle':28}{figures}  precision {100 * right['LAS'] / max(predicted, 1):.2f}")


def best(train: list[dict], test: list[dict], seconds: float) -> None:
    began = time.process_time()
    model = ccm.load("dependency_parsing").fit(train)
    print(f"  trained in {time.process_time() - began:.0f} s", flush=True)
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
    """The distance limit covers 99% of the arcs, and sampling keeps one negative for each."""
    lengths = [abs(m - h) for s in train for m, h in enumerate(s["head"], 1) if h]
    limit = int(np.ceil(np.percentile(lengths, 99)))
    pairs = sum(min(m - 1, limit) * 2 for s in train for m in range(1, s["n"] + 1))
    common = {"limit": limit, "negatives": min(1, sum(s["n"] for s in train) / pairs)}
    model = ccm.load("csi_parsing").fit(train, common)
    test = [s | common | model.predict(s, common) for s in test]
    report_predictors(test)
    for title, left_out in ABLATIONS.items():
        sentences = [s | {name: [[]] * s["n"] for name in left_out} for s in test]
        report(title, model.extend(PROJECTIVE), sentences, seconds)
    report("dep+mod+dir, non-projective", model, test, seconds)


def report_predictors(test: list[dict]) -> None:
    """Each classifier's own precision and recall."""
    gold, found = ({name: set() for name in ("dep", "mod", "dir")} for _ in range(2))
    for k, s in enumerate(test):
        for m, (h, relation) in enumerate(zip(s["head"], s["deprel"]), 1):
            gold["dep"].add((k, m, h, relation))
            gold["mod"] |= {(k, h, relation)} if h else set()
            gold["dir"].add((k, m, int(np.sign(h - m)) if h else 0))
            labels = [listed[0][0][0] if listed else "norel" for listed in s["dependency"][m - 1]]
            found["dep"] |= {(k, m, *arc) for arc in enumerate(labels) if arc[1] != "norel"}
            frame = zip([d for d in s["Relation"] if d != "norel"], s["modifiers"][m - 1][0][0])
            found["mod"] |= {(k, m, label) for label, is_in in frame if is_in}
            found["dir"].add((k, m, s["direction"][m - 1][0][0][0]))
    for name in gold:
        right = 100 * len(gold[name] & found[name])
        precision, recall = right / max(len(found[name]), 1), right / len(gold[name])
        print(f"  {name} classifier: precision {precision:.1f}, recall {recall:.1f}")


EXPERIMENTS = {"best": best, "arcs": single_arcs, "ablation": ablation}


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
