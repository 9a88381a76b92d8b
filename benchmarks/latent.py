"""Learning from yes/no signals: transliteration, paraphrase, citations and GeoQuery.

    python benchmarks/latent.py DATA [TASK ...] [--dev] [--full] [--figures FOLDER]

DATA holds the folders transliteration, mrpc, citations and geoquery. Each seed draws its own
training examples. `--dev` scores held-out training data, and `--full` uses much more data.

The two-stage baseline fixes each alignment first, and then learns with the same features and loss.
In GeoQuery, the right answer is what ccm's executor gives for the corpus's parse, and may be empty.
Of the yes/no references, half are real, and half are the same ones shuffled.
"""

import argparse
import random
import time
from collections import defaultdict
from difflib import SequenceMatcher
from pathlib import Path

import latent_data as corpora
import numpy as np
import ready_models

import ccm

CANDIDATES = 300
NO_PRICES = {"source_price": {}, "target_price": {}, "bias": [0]}


def transliteration(args, seed, language):
    """Rank 300 candidates for each of 300 names. A tie with the right one counts against it."""
    model, draw = ccm.load("transliteration"), random.Random(seed)
    held = corpora.names(args.data, language, "dev" if args.dev else "test")
    held = random.Random(0).sample(held, CANDIDATES)
    pool = corpora.names(args.data, language, "train")
    pool = draw.sample([pair for pair in pool if max(map(len, pair)) <= 12], 2000)
    if not seed:
        yield from _ranked(_likeness(held), "string similarity", 0, prefix="baseline ")
    fixed = model.extend("input to[Source]: int constraint: forall i in Source: reach[i] == to[i]")
    for size in (50, 250, 2000) if args.full else (250,) if args.dev else (50, 250):
        pairs = pool[:size]
        examples = [corpora.name_pair(*pair, positive=True) for pair in pairs]
        for k, (source, _) in enumerate(2 * pairs):
            other = pairs[(k + draw.randrange(1, size)) % size][1]
            examples.append(corpora.name_pair(source, other, positive=False))
        unweighted = [
            each | {"pair": _diagonal(len(each["source"]), len(each["target"]))} | NO_PRICES
            for each in examples
        ]
        aligned = [e | {"to": r["reach"]} for e, r in zip(examples, model.solve_many(unweighted))]
        for method, own, data in ("align, then learn", fixed, aligned), ("lclr", model, examples):
            trained = own.fit(data, method="lclr", seed=seed, C=args.C or 3, epochs=6)
            yield from _ranked(_all_objectives(trained, held, is_joint=own is model), method, size)


def _ranked(scores, method, size, prefix=""):
    ranks = (scores >= scores.diagonal()[:, None] - 1e-9).sum(axis=1)
    yield f"{prefix}accuracy", method, size, np.mean(ranks == 1)
    yield f"{prefix}MRR", method, size, np.mean(1 / ranks)


def _likeness(pairs):
    """Sources × targets, untrained: how like each name is to the rough spelling of each target."""
    sounds = ["".join(s or "?" for s in corpora.name_pair(*pair)["sound"]) for pair in pairs]
    return np.array([[SequenceMatcher(None, a, b).ratio() for b in sounds] for a, _ in pairs])


def _diagonal(rows, columns):
    """What the first stage adds to a link, so that ties go to the diagonal."""
    i, j = np.ogrid[:rows, :columns]
    return (-1e-3 * (i - j) ** 2 - 1e-5 * np.sqrt(i + 2 * j))[..., None]


def _all_objectives(trained, pairs, is_joint):
    """Sources × targets. All 90,000 alignments are found at once, and a sample checked by ccm."""
    sides = list(zip(*pairs))
    alphabets = ["".join(sorted(set("".join(side)))) for side in sides]
    letters = corpora.name_pair(*alphabets)
    guess = np.where(np.equal.outer(letters["source"], letters["sound"]), 1, 0.3)
    tables = trained.predict(letters)
    gain = guess + tables["pair"][..., 0]
    n, m = (np.array(list(map(len, side))) for side in sides)
    sources, targets = (
        np.array([[alphabet.index(c) for c in name.ljust(width, name[0])] for name in side])
        for side, alphabet, width in zip(sides, alphabets, (n.max(), m.max()))
    )
    # The real part chooses the alignment, and the imaginary part adds up its score.
    best, totals = np.zeros((m.max() + 1, len(n), len(m)), complex), np.zeros((len(n), len(m)))
    for i, bonus in enumerate(_diagonal(n.max(), m.max())):
        rows = np.flatnonzero(n > i)
        cells = sources[rows, i][None, :, None], targets.T[:, None, :]
        guide = gain[cells] if is_joint else guess[cells] + bonus[..., None]
        linked = np.maximum(best[1:, rows], best[:-1, rows] + guide + 1j * gain[cells])
        best[1:, rows] = np.maximum.accumulate(linked)
        totals[rows] = best[m, rows[:, None], np.arange(len(m))].imag
    for name, codes, lengths in ("source", sources, n), ("target", targets, m):
        prices = [tables[f"{name}_price"][own[:size]].sum() for own, size in zip(codes, lengths)]
        totals += np.array(prices)[:, None] if name == "source" else prices
    gaps, inverse = np.unique(n[:, None] - m, return_inverse=True)
    blanks = (corpora.name_pair("x" * (1 + max(g, 0)), "x" * (1 - min(g, 0))) for g in gaps)
    bias = np.array([trained.predict(blank)["bias"][0] for blank in blanks])
    scores = 2 * totals / (n[:, None] + m) + bias[inverse].reshape(totals.shape)
    if is_joint:
        sample = trained.solve_many(corpora.name_pair(sides[0][0], t) for t in sides[1][:30])
        assert np.allclose([result.objective for result in sample], scores[0, :30], atol=1e-5)
    return scores


def paraphrase(args, seed):
    """Accuracy on MRPC."""
    model = ccm.load("paraphrase")
    fixed = model.extend("input to[Pairs]: bool constraint: forall p in Pairs: link[p] == to[p]")
    pool, held = corpora.aligned_sentences(args.data, args.dev, args.full)
    pool = random.Random(seed).sample(pool, len(pool))
    if not seed:
        yield from _paraphrase_baselines(pool, held)
    for size in (50, 250, len(pool)) if args.full else (50, 250):
        for method, own in ("align, then learn", fixed), ("lclr", model):
            trained = own.fit(pool[:size], method="lclr", seed=seed, C=args.C or 1, epochs=3)
            said = [result.objective > 0 for result in trained.solve_many(held)]
            yield "accuracy", method, size, np.mean(np.equal(said, [e["positive"] for e in held]))


def _paraphrase_baselines(train, held):
    def columns(pairs):
        sides = ((set(each["left"]), set(each["right"])) for each in pairs)
        overlap = np.array([len(a & b) / len(a | b) for a, b in sides])
        return overlap, np.array([each["positive"] for each in pairs])

    overlap, truth = columns(train)
    least = max(np.unique(overlap), key=lambda x: np.mean((overlap >= x) == truth))
    overlap, truth = columns(held)
    yield "baseline accuracy", "always yes", 0, np.mean(truth)
    yield "baseline accuracy", "word overlap", len(train), np.mean((overlap >= least) == truth)


def citations(args, seed):
    """Token accuracy with 5 labelled references, and more and more yes/no ones."""
    model, draw = ccm.parse(corpora.CITATIONS), random.Random(seed)
    everything = corpora.references(args.data)
    held, pool = everything[100:200] if args.dev else everything[:100], everything[200:]
    pool = draw.sample(pool, len(pool))
    labelled, binary = pool[:5], []
    for words in (reference["word"] for reference in pool[5:]):
        binary.append({"word": words, "positive": True})
        binary.append({"word": draw.sample(words, len(words)), "positive": False})

    def accuracy(method, **options):
        trained = model.fit(labelled, method=method, seed=seed, **options)
        answers = zip(held, trained.solve_many(held))
        return np.mean([a == b for e, r in answers for a, b in zip(e["field"], r["field"])])

    usual = ready_models.usual(labelled, held, "word", "field")
    right = ccm.metrics.accuracy([reference["field"] for reference in held], usual)
    yield "baseline accuracy", "each word's usual field", 0, right
    yield "accuracy", "ssvm", 0, accuracy("ssvm", epochs=20)
    for size in 0, 50, 2 * (len(pool) - 5) if args.full else 200:
        # With next to no weight, it is the same loss and optimiser on the labelled ones alone.
        weight = (args.C or 3) if size else 1e-12
        options = {"binary": binary[: size or 2], "binary_weight": weight, "epochs": 3}
        yield "accuracy", "indirect", size, accuracy("indirect", **options)


def geoquery(args, seed):
    """The share of right answers. Training sees questions and answers only."""
    model, draw = ccm.load("geoquery"), np.random.default_rng(seed)
    world, pool, held = corpora.questions(args.data)
    if args.dev:
        pool, held = [q for k, q in enumerate(pool) if k % 4], pool[::4]
    examples = random.Random(seed).sample(pool, len(pool) if args.full else 250)

    def accuracy(own, instances):
        return np.mean(list(map(world.feedback, instances, own.solve_many(instances))))

    if not seed:
        commonest = ready_models.commonest_result(examples, held)
        yield "baseline accuracy", "the commonest answer", 0, commonest
        yield "baseline accuracy", "the nearest question's", 0, _by_nearest(examples, held)
    # Many parses tie before training. The solver's choice among them is the same for each seed.
    if not seed:
        yield "accuracy", "untrained", 0, accuracy(model, [q | {"composition": {}} for q in held])
    noisy = [q | {"composition": draw.normal(0, 1e-3, (len(q["at"]),) * 2 + (1,))} for q in held]
    yield "accuracy", "untrained, random ties", 0, accuracy(model, noisy)
    for protocol in "binary", "structured", "combined":
        steps = []
        options = {"feedback": world.feedback, "protocol": protocol, "epochs": 6}
        trained = model.fit(
            examples, method="response", seed=seed, progress=steps.append, **options
        )
        for epoch, remark in enumerate(step.remark for step in steps if step.remark):
            yield "right in training", protocol, epoch, 1 - float(remark.split()[1])
        yield "accuracy", protocol, 6, accuracy(trained, held)


def _by_nearest(train, held):
    """The share that has the answer of the training question with the most words in common."""

    def nearest(words):
        return max(train, key=lambda q: len(words & {*q["word"]}) / len(words | {*q["word"]}))

    return np.mean([nearest({*q["word"]})["answer"] == q["answer"] for q in held])


TASKS = {
    # The experiment, the measure that is plotted, and what grows along the curve.
    "russian": (lambda *a: transliteration(*a, "russian"), "accuracy", "positive pairs"),
    "hebrew": (lambda *a: transliteration(*a, "hebrew"), "accuracy", "positive pairs"),
    "paraphrase": (paraphrase, "accuracy", "training pairs"),
    "citations": (citations, "accuracy", "yes/no references"),
    "geoquery": (geoquery, "right in training", "epochs"),
}


def plot(task, results, folder):
    import matplotlib.pyplot as plt

    _, plotted, growing = TASKS[task]
    curves = defaultdict(list)
    for (measure, method, x), values in results.items():
        if measure == plotted:
            curves[method].append((x, np.mean(values), spread(values)))
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(4, 2.8), layout="constrained")
    for method, points in curves.items():
        axes.errorbar(*zip(*points), marker="o", capsize=3, label=method)
    axes.set(title=task.title(), xlabel=growing, ylabel=f"{plotted} (%)")
    axes.legend()
    figure.savefig(folder / f"latent-{task}.svg", metadata={"Date": None, "Creator": None})


def spread(values):
    return np.std(values, ddof=1) if len(values) > 1 else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--C", type=float, help="for tuning: C, or the citations' binary_weight")
    parser.add_argument("--figures", type=Path)
    args = parser.parse_args()
    for task in args.tasks or TASKS:
        results, began = defaultdict(list), time.process_time()
        for seed in range(args.seeds):
            for *key, value in TASKS[task][0](args, seed):
                results[tuple(key)].append(100 * value)
        print(f"{task} ({time.process_time() - began:.0f} CPU seconds)")
        for (measure, method, x), values in sorted(results.items()):
            mean, each = np.mean(values), " ".join(f"{value:.1f}" for value in values)
            print(f"  {measure:18}{method:24}{x:5} {mean:6.2f} ± {spread(values):5.2f}  ({each})")
        if args.figures:
            plot(task, results, args.figures)


if __name__ == "__main__":
    main()
