"""Constraint satisfaction inference on sequences, beside a local classifier and CRFsuite.

    python benchmarks/csi_sequences.py TASK [FOLDER] [--dev] [--train N] [--test N]

FOLDER is the task's corpus: CoNLL-2000 for `chunking`, CoNLL-2002 for `dutch` and `spanish`,
SIGMORPHON 2022 for `sigmorphon`, and Morpho Challenge for `morphochallenge`. `phonemes` needs
none. `local`, `csi`, `5-grams` and `crfsuite` have the features of the trigrams in the task's CSI
model. `csi` first gives the thesis's setting, with trigrams alone and no rule, and then the ready
model. `best` is the most accurate ready model: `combined_chunking` or `structured_ner`, and then
CRFsuite with that model's features.

The thesis also has gazetteers and chunk tags for entities. It takes phonemes and morphemes from
CELEX, and labels four kinds of morpheme. Here stress is dropped, and words are only segmented;
those that their morphemes do not spell exactly are left out, and are the harder ones. CRFsuite is
untuned.
"""

import argparse
import re
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from ready_models import usual

import ccm
from ccm import library, metrics
from ccm.corpora.parts import shuffled
from ccm.data import schemes
from ccm.ground.expressions import Grounder
from ccm.ground.indexes import ground_index
from ccm.inference import batch
from ccm.learn.evaluation.report import evaluate
from ccm.learn.features.extraction import extract
from ccm.model import context_of
from ccm.tasks import phonemes

COLUMNS = "word,pos,tag"
CHUNK = 512
SYSTEMS = ("baseline", "local", "csi", "5-grams", "crfsuite", "best")
BEST = {"csi_chunking": "combined_chunking", "csi_ner": "structured_ner"}


def chunking(folder):
    """Like each reader, it gives training, development and test examples."""
    train, test = (list(ccm.read(folder / f"{n}.txt.gz", COLUMNS)) for n in ("train", "test"))
    return train, None, test


def entities(language):
    parts = ("train", "testa", "testb")
    return lambda folder: [list(ccm.read(folder / f"{language}.{p}.gz", COLUMNS)) for p in parts]


def pronunciations(_):
    words = shuffled(phonemes.align(phonemes.read_cmudict()))
    return words[5000:][::-1], None, words[:5000]


def segmented(folder):
    """SIGMORPHON's set has no training part here, so its development part is used for training."""
    train, test = (ccm.corpora.read(folder, "morphemes", part) for part in ("train", "test"))
    return train, None, test


TASKS = {
    "chunking": ("csi_chunking", chunking),
    "dutch": ("csi_ner", entities("ned")),
    "spanish": ("csi_ner", entities("esp")),
    "phonemes": ("letter_to_phoneme", pronunciations),
    "sigmorphon": ("morphemes", segmented),
    "morphochallenge": ("morphemes", segmented),
}


def variant(name, reach=1, rules=True, learner=None, domains=1):
    """A ready model with n-grams of another reach, without its hard rules, or other options.

    It has no meso of single tags.
    """
    text = library.model_path(name).read_text("utf-8")
    text = text.replace('import "', f'import "{library.folder().as_posix()}/')
    members = ", ".join(rf"\1[i + {k}]" for k in range(-reach, reach + 1))
    text = re.sub(r"(\w+)\[i-1\], \w+\[i\], \w+\[i\+1\]", members, text)
    text = text.replace("with constraints = 3", f"with domains = {domains}, constraints = 3")
    if not rules:
        text = re.sub(r", keep = outside_tags\(Tag\)|\nconstraint .*", "", text)
    model = ccm.parse(re.sub(r"knn\(.*?\)", learner, text) if learner else text)
    return model.without("unigram") if "meso unigram" in text else model


def with_tables(trained, examples):
    """The examples with the model's predictions, so that several variants can share them."""
    chunks = (examples[start : start + CHUNK] for start in range(0, len(examples), CHUNK))
    return [each for chunk in chunks for each in batch.prepare(context_of(trained), chunk, None)]


def scored(trained, examples, tables=None, model=None):
    """The report of a trained model, or of another `model` on its predictions."""
    context = replace(context_of(model or trained), trained=context_of(trained).trained)
    return evaluate(context, tables or examples)


def show(title, figures):
    cells = "  ".join(f"{name} {100 * value:.2f}" for name, value in figures.items())
    print(f"{title:<22}{cells}  [{time.process_time():.0f} s]", flush=True)


def side(report, name="constrained"):
    (own,) = report.metrics.values()
    return {metric: values[name] for metric, values in own.items() if metric != "macro_f1"}


def show_analysis(title, report):
    show(title, side(report) | {"base": report.base_accuracy["trigram"]})
    for bound in ("oracle", "saboteur"):
        show(f"  {bound}", side(report, bound))
    print("  mean log10 of the search space:", report.search_space, report.statuses)


def attributes(model, examples):
    """Each example's features as CRFsuite takes them, from the model's own `learn` clause."""
    grounder, meso = Grounder(context_of(model), examples), context_of(model).program.mesos[0]
    frame = ground_index(grounder, meso).frame
    columns = [keys.tolist() for keys in extract(grounder, meso.learn, frame).categories.values()]
    sequences = [[] for _ in examples]
    for number, *keys in zip(frame.instance.tolist(), *columns):
        sequences[number].append([f"{column}={key}" for column, key in enumerate(keys)])
    return sequences


def features(trained, name, examples):
    """For each sentence and token, the numbers of the features that a score is learned from."""
    context = context_of(trained)
    score, table = context.program.declarations[name], context.trained.tables[name]
    grounder = Grounder(context, batch.prepare(context, examples, None))
    [part], tokens = table.parts.values(), []
    names = np.array([str(number) for number in range(part.vocabulary.width)], object)
    for _, _, encoded in table.encoded(grounder, score, ground_index(grounder, score).frame):
        numbers, ends = names[encoded.matrix.indices].tolist(), encoded.matrix.indptr.tolist()
        tokens += [["bias", *numbers[start:end]] for start, end in pairwise(ends)]
    rest = iter(tokens)
    return [[next(rest) for _ in example["word"]] for example in examples]


def crfsuite(name, features_of, train, test):
    """L-BFGS, except with the hundreds of labels of `phonemes`, where it is too slow."""
    import pycrfsuite

    if name == "sound":
        trainer = pycrfsuite.Trainer("ap", {"max_iterations": 10}, verbose=False)
    else:
        trainer = pycrfsuite.Trainer("lbfgs", {"c2": 0.1, "max_iterations": 100}, verbose=False)
    for own, example in zip(features_of(train), train):
        trainer.append(own, example[name])
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
        tagger = pycrfsuite.Tagger()
        tagger.open(f"{folder}/model")
        found = list(map(tagger.tag, features_of(test)))
    show_labels("CRFsuite", name, [each[name] for each in test], found)


def show_labels(title, name, *pair):
    spans = {} if name == "sound" else {"span_f1": metrics.span_f1(*pair).f1}
    shares = {f.__name__: f(*pair) for f in (metrics.accuracy, metrics.instance_accuracy)}
    show(title, spans | shares)


def baseline(name, train, test):
    """The label that is most frequent for a word, a letter, or in chunking a part of speech."""
    key = {"csi_chunking": "pos", "csi_ner": "word"}.get(name, "letter")
    label = "sound" if name == "letter_to_phoneme" else "tag"
    found = usual(train, test, key, label)
    show_labels("baseline", label, [example[label] for example in test], found)


def best(name, train, test):
    name = BEST[name]
    trained = ccm.corpora.train(name, train)
    tables, gold = with_tables(trained, test), [example["tag"] for example in test]
    models = {name: trained}
    if context_of(trained).program.mesos:
        models["  without trigrams"] = trained.without("trigram")
    for title, model in models.items():
        show_labels(title, "tag", gold, [result["tag"] for result in model.solve_many(tables)])
    # BIOES tells CRFsuite a span's last token, as the score `edge` tells the model.
    marked = (
        [each | {"tag": schemes.convert(each["tag"], "BIOES")} for each in part]
        for part in (train, test)
    )
    crfsuite("tag", partial(features, trained, "kind"), *marked)


def run(name, train, test, systems):
    print(f"{name}: {len(train):,} training and {len(test):,} test examples")
    if "baseline" in systems:
        baseline(name, train, test)
    if "local" in systems:
        show("local", side(scored(variant(name, 0, rules=False).fit(train), test)))
    if "csi" in systems:
        trained = ccm.load(name).fit(train)
        tables = with_tables(trained, test)
        show_analysis("CSI", scored(trained, test, tables, variant(name, rules=False)))
        program = context_of(trained).program
        if program.constraints:
            show("CSI with its rule", side(scored(trained, test, tables, variant(name))))
        if len(program.mesos) > 1:
            show_analysis(name, scored(trained, test, tables))
    if "best" in systems:
        best(name, train, test)
    if "5-grams" in systems:
        show_analysis("CSI, 5-grams", scored(variant(name, 2, rules=False).fit(train), test))
    if "crfsuite" in systems:
        model = ccm.load(name)
        [variable] = model.variables
        crfsuite(variable.name, partial(attributes, model), train, test)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--dev", action="store_true", help="test on development data")
    parser.add_argument("--train", type=int, metavar="N", help="use N training examples")
    parser.add_argument("--test", type=int, metavar="N", help="use N test examples")
    parser.add_argument(
        "--systems", nargs="+", choices=SYSTEMS, default=["baseline", "local", "csi", "crfsuite"]
    )
    arguments = parser.parse_args()
    if arguments.task != "phonemes" and not (arguments.folder and arguments.folder.is_dir()):
        parser.error(f"{arguments.task} needs the folder of its corpus")
    name, read = TASKS[arguments.task]
    if "best" in arguments.systems and name not in BEST:
        parser.error("only chunks and entities have a `best` system")
    train, dev, test = read(arguments.folder)
    if arguments.dev:
        cut = len(train) * 9 // 10
        train, test = (train, dev) if dev else (train[:cut], train[cut:])
    run(name, train[: arguments.train], test[: arguments.test], arguments.systems)


if __name__ == "__main__":
    main()
