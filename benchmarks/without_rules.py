"""What the rules add, where a model's `threshold` was chosen with them on.

    python benchmarks/without_rules.py DATA [MODEL ...] [--dev]

`ccm eval` drops the rules and keeps the threshold, which flatters them. Here the model without
rules gets the threshold that suits it best on the development part. Its clusters are then the
connected components of its links. DATA has the folders litbank and opener-en.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import ready_models

import ccm
from ccm import metrics
from ccm.data.schemes import spans
from ccm.model import context_of
from ccm.tasks import litbank

THRESHOLDS = (1, 0.75, 0.5, 0.25, 0, -0.25, -0.5, -0.75, -1, -1.5, -2, -3, -4, -6)


def cluster_scores(gold, answers):
    sides = ready_models.column(gold, "cluster"), [litbank.clusters(a["link"]) for a in answers]
    return {"B3": metrics.b_cubed(*sides).f1, "MUC": metrics.muc(*sides).f1}


def opinion_scores(gold, answers):
    by_type = metrics.span_f1_by_type(*(ready_models.column(x, "tag") for x in (gold, answers)))
    link = ready_models.judged("linked_span_f1", gold, answers)
    return {"link F1": link} | {f"{kind} F1": score.f1 for kind, score in by_type.items()}


def to_next_expression(answer):
    """Each holder is linked to the next expression, or else to the one before."""
    found, link = spans(answer["tag"]), np.zeros((len(answer["tag"]),) * 2, bool)
    starts = [span.start for span in found if span.type == "expression"]
    for holder in (span.start for span in found if starts and span.type == "holder"):
        link[holder, next((start for start in starts if start > holder), starts[-1])] = True
    return answer | {"link": link}


MODELS = {
    # The corpus, the table that scores links, and the metrics with the main one first.
    "coref_best_link": ("litbank", "pair", cluster_scores),
    "coref_all_link": ("litbank", "pair", cluster_scores),
    "opinion": ("opener-en", "holds", opinion_scores),
}


def compare(name, data, part):
    corpus, table, scores = MODELS[name]
    train, dev, test = (ccm.corpora.read(data / corpus, name, p) for p in ("train", "dev", part))
    trained = ccm.corpora.train(name, train)
    free = trained.without(*(rule.title for rule in context_of(trained).program.constraints))

    def unruled(examples, thresholds):
        """With no rule, each link stands alone, so one solve serves all thresholds."""
        others = [result.values for result in free.solve_many(examples)]
        tables = (np.array(free.predict(each)[table], float) for each in examples)
        odds = [own[..., 1] - own[..., 0] for own in tables]
        exists = [np.not_equal(np.array(own["link"], object), None) for own in others]
        for threshold in thresholds:
            yield [a | {"link": e & (x > threshold)} for a, e, x in zip(others, exists, odds)]

    quality = [next(iter(scores(dev, own).values())) for own in unruled(dev, THRESHOLDS)]
    threshold = THRESHOLDS[np.argmax(quality)]
    [alone] = unruled(test, [threshold])
    rows = {f"no rules, threshold {threshold}": alone}
    if name == "opinion":
        rows["no rules, the next expression"] = list(map(to_next_expression, alone))
    results = list(trained.solve_many(test))
    rows["rules"] = [result.values for result in results]
    print(f"{name}: {sum(r.status == 'optimal' for r in results)} of {len(test)} optimal")
    [(trivial, baseline)] = (own for names, own in ready_models.BASELINES.items() if name in names)
    print(f"  {trivial}: {100 * baseline(train, test):.2f}")
    for title, answers in rows.items():
        figures = ", ".join(f"{key} {100 * x:.2f}" for key, x in scores(test, answers).items())
        print(f"  {title:32}{figures}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; all by default")
    parser.add_argument("--dev", action="store_true", help="measure on the development part")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"no experiment for {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", ccm.CCMWarning)
    for name in arguments.models or MODELS:
        began = time.process_time()
        compare(name, arguments.data, "dev" if arguments.dev else "test")
        print(f"  {time.process_time() - began:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main()
