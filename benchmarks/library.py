"""The ready models that have a corpus: quality, violations and time, without and with constraints.

    python benchmarks/library.py DATA [MODEL ...] [--dev]

DATA has the folders ud-english-ewt, up-english-ewt, litbank, opener-en and hansards-aligned.
"""

from __future__ import annotations

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ccm
from ccm import library, metrics
from ccm.corpora.judges import linked_spans
from ccm.inference import batch, pipeline
from ccm.learn import problems
from ccm.model import context_of
from ccm.tasks import hansards, litbank, opener, propositions

Instances = list[dict[str, Any]]


@dataclass
class Experiment:
    """A model, its data, and the measures of its answers against the test instances."""

    title: str
    model: ccm.Model
    train: Instances
    test: Instances
    measure: Callable[[Instances, Instances], dict[str, float]]
    chunk: int = 256
    tune: Callable[[ccm.Model], dict[str, Any]] = lambda trained: {}
    """Chooses inputs for the test instances on development data."""


@dataclass
class Side:
    """The answers under one treatment of the constraints."""

    answers: Instances = field(default_factory=list)
    broken: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0


def find(folder: Path, name: str) -> Path:
    """The file, gzipped or not."""
    return folder / name if (folder / name).exists() else folder / f"{name}.gz"


def column(instances: Instances, key: str) -> list[Any]:
    return [instance.get(key) for instance in instances]


def pos_tagging(data: Path, dev: bool) -> Iterator[Experiment]:
    train, test = (
        list(ccm.read(find(data / "ud-english-ewt", f"en_ewt-ud-{part}.conllu")))
        for part in ("train", "dev" if dev else "test")
    )

    def measure(gold: Instances, found: Instances) -> dict[str, float]:
        truth, guess = column(gold, "upos"), column(found, "upos")
        verbal = [k for k, tags in enumerate(truth) if {"VERB", "AUX"} & set(tags)]
        return {
            "accuracy": metrics.accuracy(truth, guess),
            f"accuracy on the {len(verbal)} with a verb": metrics.accuracy(
                [truth[k] for k in verbal], [guess[k] for k in verbal]
            ),
        }

    yield Experiment("pos_tagging", ccm.load("pos_tagging"), train, test, measure)
    soft = library.model_path("pos_tagging").read_text("utf-8") + " penalty learned"
    yield Experiment("pos_tagging, penalty learned", ccm.parse(soft), train, test, measure)


def srl(data: Path, dev: bool) -> Iterator[Experiment]:
    known, unseen = (
        find(data / "up-english-ewt", f"en_ewt-up-{part}.conllu") for part in ("dev", "test")
    )
    train = list(propositions.read(known))
    if dev:
        train = [each for k, each in enumerate(train) if k // 100 % 5]
    test = list(propositions.read(known if dev else unseen, propositions.frames(train)))
    if dev:
        test = [each for k, each in enumerate(test) if not k // 100 % 5]

    def measure(gold: Instances, found: Instances) -> dict[str, float]:
        truth = [each["role"] + each["missed"] for each in gold]
        guess = [f["role"] + ["O"] * len(g["missed"]) for g, f in zip(gold, found)]
        return metrics.micro_f1(truth, guess, ignore=["O"])._asdict()

    yield Experiment("srl", ccm.load("srl"), train, test, measure)


def coreference(name: str, data: Path, dev: bool) -> Iterator[Experiment]:
    paths = sorted((data / "litbank" / "conll").glob("*.conll*"))
    documents = [document for path in paths for document in litbank.read(path)]
    train = [document for k, document in enumerate(documents) if k % 10 < 8]

    def measure(gold: Instances, found: Instances) -> dict[str, float]:
        truth, guess = column(gold, "cluster"), [litbank.clusters(f["link"]) for f in found]
        return {"MUC": metrics.muc(truth, guess).f1, "B3": metrics.b_cubed(truth, guess).f1}

    def tune(trained: ccm.Model) -> dict[str, Any]:
        def quality(common: dict[str, Any]) -> float:
            answers = [trained.solve(document, common).values for document in documents[8::10]]
            return sum(measure(documents[8::10], answers).values())

        settings = [{"threshold": threshold} for threshold in (0, -1, -2, -3)]
        return max(settings, key=quality) if name == "coref_best_link" else {}

    test = documents[8 if dev else 9 :: 10]
    yield Experiment(name, ccm.load(name), train, test, measure, chunk=1, tune=tune)


def opinion(data: Path, dev: bool) -> Iterator[Experiment]:
    train, test = (
        list(opener.read(find(data / "opener-en", f"{part}.json")))
        for part in ("train", "dev" if dev else "test")
    )

    def measure(gold: Instances, found: Instances) -> dict[str, float]:
        by_type = metrics.span_f1_by_type(column(gold, "tag"), column(found, "tag"))
        truth, guess = linked_spans(gold), linked_spans(found)
        linked = 2 * len(truth & guess) / (len(truth) + len(guess))
        return {f"{kind} F1": score.f1 for kind, score in by_type.items()} | {"link F1": linked}

    yield Experiment("opinion", ccm.load("opinion"), train, test, measure)


def word_alignment(data: Path, dev: bool) -> Iterator[Experiment]:
    trial, test = (
        list(hansards.read(*(data / "hansards-aligned" / f"{part}.{x}" for x in ENDINGS)))
        for part in ("trial", "test")
    )
    pairs = hansards.with_associations(trial + test)
    train, test = pairs[: len(trial)], pairs[len(trial) :]
    if dev:
        train, test = train[::2], train[1::2]

    def measure(gold: Instances, found: Instances) -> dict[str, float]:
        return {"AER": hansards.error_rate(column(gold, "link"), column(found, "link"))}

    yield Experiment("word_alignment", ccm.load("word_alignment"), train, test, measure)


ENDINGS = ("f", "e", "align")  # a link names its French word first
EXPERIMENTS: dict[str, Callable[[Path, bool], Iterator[Experiment]]] = {
    "pos_tagging": pos_tagging,
    "srl": srl,
    "coref_best_link": lambda data, dev: coreference("coref_best_link", data, dev),
    "coref_all_link": lambda data, dev: coreference("coref_all_link", data, dev),
    "opinion": opinion,
    "word_alignment": word_alignment,
}


def compare(trained: ccm.Model, experiment: Experiment, limit: float) -> None:
    """Solve from the same scores without and with the constraints, and print both.

    With them, the time is that of `solve_many`. Without, the problem is ground already.
    """
    context, sides, scoring = context_of(trained), {"without": Side(), "with": Side()}, 0.0
    test, size = experiment.test, len(experiment.test)
    if common := experiment.tune(trained):
        print(f"  chosen on development data: {common}")
    for at in range(0, size, experiment.chunk):
        start = time.process_time()
        chunk = batch.prepare(context, test[at : at + experiment.chunk], common)
        scoring += time.process_time() - start
        problem = batch.ground_safely(context, chunk)
        for name, side in sides.items():
            # The first round loads the solvers before the clock starts.
            for _ in range(1 + (at == 0)):
                start = time.process_time()
                if name == "with":
                    results = list(trained.solve_many(chunk, time_limit=limit))
                else:
                    outcome = pipeline.solve(problems.unconstrained(problem), "auto", limit)
                    results = batch.results_of(context, problem, outcome, chunk)
            side.seconds += time.process_time() - start
            side.answers += [result.values for result in results]
            side.statuses.update(result.status for result in results)
            for instance, result in zip(chunk, results):
                side.broken.update(trained.evaluate(instance, result.values).violations)
    print(f"  {size} instances; scoring {1000 * scoring / size:.3g} ms each")
    for name, side in sides.items():
        found = experiment.measure(test, side.answers)
        print(f"  {name:8}", ", ".join(f"{key} {100 * x:.2f}" for key, x in found.items()))
        print(f"  {'':8} {1000 * side.seconds / size:.3g} ms each, {dict(side.statuses)}")
        print(f"  {'':8} {side.broken.total()} violations {dict(+side.broken)}", flush=True)


def run(experiment: Experiment, limit: float) -> None:
    start = time.process_time()
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        trained = experiment.model.fit(experiment.train)
    seconds = time.process_time() - start
    print(f"{experiment.title}: trained on {len(experiment.train)} in {seconds:.1f} s")
    for note in notes:
        print(f"  {note.message}")
    compare(trained, experiment, limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(EXPERIMENTS)}; all by default")
    parser.add_argument("--dev", action="store_true", help="measure on development data")
    parser.add_argument("--time-limit", type=float, default=20, help="seconds for each instance")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(EXPERIMENTS):
        parser.error(f"no experiment for {', '.join(sorted(unknown))}")
    for name in arguments.models or EXPERIMENTS:
        for experiment in EXPERIMENTS[name](arguments.data, arguments.dev):
            run(experiment, arguments.time_limit)


if __name__ == "__main__":
    main()
