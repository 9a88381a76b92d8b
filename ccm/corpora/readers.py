"""For each published corpus, its files, its parts and the module of `ccm.tasks` that reads it."""

from __future__ import annotations

import math
import random
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ccm.corpora.parts import NAMES, Corpus, shuffled, tenths
from ccm.data.text import decoded_lines
from ccm.errors import DataError
from ccm.tasks._archives import archived

Instances = list[dict[str, Any]]

_NAME_PAIRS = {"train": 250, "dev": 1000, "test": 1000}
_WORDS, _TREES, _RATES = range(5, 41), 4000, (0.6, 0.8)
"""For compression: the sentences' lengths, the parser's examples, and the share kept by default."""
_LONGEST_BRACKETED, _ENTAILMENTS = 12, 1000


def cora(corpus: Corpus) -> Instances:
    from ccm.tasks import cora

    def split(citations: Instances) -> dict[str, Instances]:
        distinct = list({tuple(each["word"]): each for each in citations}.values())
        mixed, fifth = random.Random(0).sample(distinct, len(distinct)), round(len(distinct) / 5)
        train, test = 3 * fifth, len(mixed) - fifth
        return {"train": mixed[:train], "dev": mixed[train:test], "test": mixed[test:]}

    read = partial(cora.read, encoding=corpus.encoding)
    return corpus.gather(read, ("cora.tagged.txt", "*.tagged.txt", "*.txt"), split)


def conll04(corpus: Corpus) -> Instances:
    from ccm.tasks import conll04

    return corpus.gather(partial(conll04.read, encoding=corpus.encoding), ("*.json", "*.corp"))


def propositions(corpus: Corpus) -> Instances:
    """Where the training part is at hand, it gives the frames of the other parts."""
    from ccm.tasks import propositions

    patterns, frames = ("*.conllu",), None
    names, read = _names(corpus, patterns), partial(propositions.read, encoding=corpus.encoding)
    if corpus.part in ("dev", "test") and "train" in corpus.by_part(corpus.files(*patterns), names):
        known = replace(corpus, part="train", used=[]).gather(read, patterns, names=names)
        frames = propositions.frames(known)
    return corpus.gather(partial(read, frames=frames), patterns, names=names)


def prepositions(corpus: Corpus) -> Instances:
    """The training part names its roles, since it may lack some of those in `Compatible`."""
    from ccm.tasks.propositions import read_with_prepositions

    read, patterns = partial(read_with_prepositions, encoding=corpus.encoding), ("*.conllu",)
    found = corpus.gather(read, patterns, names=_names(corpus, patterns))
    if corpus.part != "train":
        return found
    roles = sorted({role for each in found for role in (*each["role"], *dict(each["Compatible"]))})
    return [each | {"Role": roles} for each in found]


def facts(corpus: Corpus) -> Instances:
    from ccm.tasks import facts

    read, patterns = partial(facts.read, encoding=corpus.encoding), ("*.conllu",)
    return corpus.gather(read, patterns, names=_names(corpus, patterns))


def brackets(corpus: Corpus) -> Instances:
    """Of a folder, the short sentences: the rules grow with the fourth power of the length."""
    from ccm.tasks import brackets

    sentences = corpus.gather(partial(brackets.read, encoding=corpus.encoding), ("*.conllu",))
    return [each for each in sentences if corpus.is_file or each["n"] <= _LONGEST_BRACKETED]


def _names(corpus: Corpus, patterns: tuple[str, ...]) -> dict[str, str]:
    """In a copy that lacks the training part, the development part stands in for it."""
    if "train" in corpus.by_part(corpus.files(*patterns), NAMES):
        return NAMES
    return {"train": f"{NAMES['dev']}|trial", "test": NAMES["test"]}


def opener(corpus: Corpus) -> Instances:
    from ccm.tasks import opener

    return corpus.gather(opener.read, ("*.json",))


def litbank(corpus: Corpus) -> Instances:
    from ccm.tasks import litbank

    return corpus.gather(partial(litbank.read, encoding=corpus.encoding), ("*conll",))


def mentions(corpus: Corpus) -> Instances:
    """A file's sentences stay in one part."""
    from ccm.tasks import mentions

    texts = corpus.gather(lambda file: [mentions.read(file, corpus.encoding)], ("*conll",))
    return [sentence for text in texts for sentence in text]


def timeml(corpus: Corpus) -> Instances:
    """TimeML documents, or MATRES's tables of relations with the documents that they name."""
    from ccm.tasks import timeml

    patterns = ("*.txt", "*.tml") if any(corpus.folder.glob("platinum.txt*")) else ("*.tml",)
    if ".txt" not in corpus.files(*patterns)[0].suffixes:
        return corpus.gather(timeml.read, ("*.tml",), several=True)
    with tempfile.TemporaryDirectory() as unpacked:
        for archive in sorted(corpus.folder.glob("*.tar*")):
            for name, content in archived(archive):
                if name.lower().endswith(".tml"):
                    Path(unpacked, Path(name).name).write_bytes(content)
        texts = unpacked if any(Path(unpacked).iterdir()) else corpus.folder
        names = {"train": "timebank|aquaint", "test": "platinum"}
        read = partial(timeml.read_matres, texts=texts)
        return corpus.gather(read, ("*.txt",), names=names, several=True)


def hansards(corpus: Corpus) -> Instances:
    """Associations come from the words of all the folder's pairs, and never from their links."""
    from ccm.tasks import hansards

    def read(file: Path) -> Instances:
        stem, place = Path(file.name.removesuffix(".gz")).stem, replace(corpus, name=str(file))
        has_links = any(file.parent.glob(f"{stem}.align*"))
        paths = [place.beside(f"{stem}.{end}") for end in ("f", "e", "align")[: 2 + has_links]]
        return list(hansards.read(paths[0], paths[1], *paths[2:], encoding=corpus.encoding))

    wanted = corpus.gather(read, ("*.f",), names=_names(corpus, ("*.f",)))
    others = [
        pair for file in corpus.files("*.f") if file not in corpus.used for pair in read(file)
    ]
    return hansards.with_associations(wanted + others)[: len(wanted)]


def compression(corpus: Corpus) -> Instances:
    """Every fifth document is for the test. A treebank teaches the tags and the trees."""
    from ccm.tasks import compression

    def read(file: Path) -> Iterable[Instances]:
        sentences = compression.read(file)
        return compression.documents(s for s in sentences if corpus.is_file or s["n"] in _WORDS)

    def split(documents: list[Instances]) -> dict[str, list[Instances]]:
        return {"train": [d for k, d in enumerate(documents) if k % 5 < 4], "test": documents[4::5]}

    documents = corpus.gather(read, ("bnc.jsonl", "*.jsonl"), split)
    places = corpus.folder, corpus.folder.resolve().parent / "ud-english-ewt"
    treebank = next((f for place in places for f in sorted(place.glob("*-train.conllu*"))), None)
    if treebank is None:
        raise corpus.fault(
            "the sentences need tags and trees, which are learned from a treebank; put a "
            "`*-train.conllu` beside them, or the folder `ud-english-ewt` beside theirs"
        )
    sentences = compression.analysed(documents, treebank, _TREES)
    for each in sentences:
        # F1 rises with the length of an answer, so answers compare only at one length.
        if "keep" in each:
            each["shortest"] = each["longest"] = sum(each["keep"])
        else:
            each["shortest"] = math.floor(_RATES[0] * each["n"])
            each["longest"] = math.ceil(_RATES[1] * each["n"])
    return sentences


def reuters(corpus: Corpus) -> Instances:
    from ccm.tasks import reuters

    corpus.used.append(corpus.beside("cats.txt"))
    train, test = reuters.examples(*reuters.read(corpus.folder))
    return corpus.of_part({"train": train, "test": test})


def topics(corpus: Corpus) -> Instances:
    from ccm.tasks import reuters, topics

    corpus.used.append(corpus.beside("cats.txt"))
    train, test = topics.examples(*reuters.read(corpus.folder))
    return corpus.of_part({"train": train, "test": test})


def entailment(corpus: Corpus) -> Instances:
    """The training part is cut short, since each pair is aligned many times over."""
    from ccm.tasks.mrpc import as_entailment

    pairs = mrpc(corpus)[: _ENTAILMENTS if corpus.part == "train" else None]
    return list(map(as_entailment, pairs))


def mrpc(corpus: Corpus) -> Instances:
    from ccm.tasks import mrpc

    return corpus.gather(partial(mrpc.read, encoding=corpus.encoding), ("*.txt", "*.tsv"))


def geoquery(corpus: Corpus) -> Instances:
    from ccm.tasks import geoquery

    world = geoquery.Geography(corpus.beside("geobase.pl"))
    corpus.feedback = world.feedback
    corpus.used.append(corpus.files("en.csv", "*.csv")[0])
    questions = list(world.read(corpus.used[0], corpus.encoding))
    if corpus.part == "all":
        return questions
    if not any(corpus.folder.glob("splits/question/test.txt*")):
        return corpus.of_part(tenths(questions))
    listed = decoded_lines(corpus.beside("splits/question/test.txt"), corpus.encoding)
    held = {text.strip() for _, text in listed}
    train, test = ([q for q in questions if (q.get("id") in held) == x] for x in (False, True))
    return corpus.of_part({"train": train, "test": test})


def transliteration(corpus: Corpus) -> Instances:
    """A part of the corpus is a sample, since `lclr` needs few pairs and is slow with many."""
    from ccm.tasks import transliteration

    names = {part: f"{NAMES[part]}|{share}" for part, share in zip(NAMES, (64, 16, 20))}
    pairs = corpus.gather(partial(transliteration.read, encoding=corpus.encoding), names=names)
    return transliteration.examples(shuffled(pairs)[: _NAME_PAIRS.get(corpus.part)])


def morphemes(corpus: Corpus) -> Instances:
    from ccm.tasks import morphemes

    def split(words: Instances) -> dict[str, Instances]:
        return {"train": words[len(words) // 5 :], "test": words[: len(words) // 5]}

    def read(file: Path) -> Instances:
        return shuffled(morphemes.read(file, corpus.encoding))

    patterns = "*.tsv", "*.txt"
    return corpus.gather(read, patterns, split, _names(corpus, patterns))


def cmudict(corpus: Corpus) -> Instances:
    from ccm.tasks import phonemes

    def split(words: Instances) -> dict[str, Instances]:
        mixed, held = shuffled(words), min(5000, len(words) // 10)
        return {"train": mixed[held:][::-1], "test": mixed[:held]}

    def read(file: Path) -> Instances:
        return phonemes.align(phonemes.read(file, encoding=corpus.encoding))

    return corpus.gather(read, ("*.dict", "cmudict-*[0-9a-z]", "*.txt"), split)


def parallel(corpus: Corpus) -> Instances:
    """Two files whose lines go together, or Tatoeba's one, which is sorted and so is shuffled."""
    from ccm.tasks import parallel

    def split(pairs: Instances) -> dict[str, Instances]:
        mixed, held = shuffled(pairs), min(1000, len(pairs) // 10)
        return {"train": mixed[2 * held :], "dev": mixed[held : 2 * held], "test": mixed[:held]}

    def read(file: Path) -> Iterable[dict[str, Any]]:
        name = Path(file.name.removesuffix(".gz"))
        if name.suffix.lower() in (".txt", ".tsv") or str(file) == "-":
            return parallel.read_tatoeba(file, corpus.encoding)
        twins = [
            each
            for each in sorted(file.parent.iterdir())
            if each != file and Path(each.name.removesuffix(".gz")).stem == name.stem
        ]
        if len(twins) != 1:
            message = f"expected one file `{name.stem}.*` beside it, and found {len(twins)}"
            raise DataError(f"{message}; its lines translate these", path=str(file))
        # A file that is named is the source. In a folder, the target is what was looked for.
        source, target = (file, twins[0]) if corpus.is_file else (twins[0], file)
        return parallel.read(source, target, corpus.encoding)

    return corpus.gather(read, ("*.tgt", "*.en", "*.tsv", "*.txt"), split)
