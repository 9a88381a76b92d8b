"""Train the ready model `translation` on sentence pairs, and decode with it.

A sentence is a string of tokens with spaces between them.

The system departs from Canisius's (2009) in five ways. It weighs log P(target word | source word)
as `lexicon`, and the steps backwards in the source as `jump`. The best three trigrams count, with
ties, out of at most 20. A word's most frequent translation is always an option. A zero-fertility
word may also stand first or last.

Hill climbing makes his moves: change, insert, erase, join, and swap within five words. Each changes
several variables, so it stands beside the model, and heeds no rule that is added to that. For exact
decoding, `solver="cpsat"` is quicker than the default.
"""

from __future__ import annotations

import math
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

import ccm
from ccm.data.predictions import Prediction, top
from ccm.language.check.program import Meso
from ccm.learn.trained import Trained
from ccm.model import context_of, imports_of, remake
from ccm.tasks import _translation_search as search
from ccm.tasks import hansards, parallel
from ccm.tasks._language_model import EDGE, LanguageModel
from ccm.tasks._translation_space import CONSTRAINTS, FEATURES, NULL, Space, words_of

__all__ = ["Translator", "align", "bleu", "sentence"]

_Pairs = Iterable[tuple[str, str]]
_Links = Sequence[int | None]
_Count = Annotated[int, msgspec.Meta(gt=0, lt=2**53)]
_WEIGHTS = dict(zip(FEATURES, (1.0, 0.4, 0.5, 0.5, 1.3, -0.5)))
_SMOOTHING = 0.1
_WEAKEST_LINK = 0.1
_MOST_TRIGRAMS = 20  # a frequent word in a new context has thousands


def align(pairs: _Pairs) -> list[list[int | None]]:
    """For each source word, its target word's position from 0, or None.

    This runs eflomal, whose sampler takes no seed, so two runs differ a little.
    """
    listed = _tokenised(pairs)
    try:
        from eflomal import Aligner
    except ImportError:
        raise ccm.CCMError("aligning needs eflomal: pip install 'ccm-lang[translation]'") from None
    sources, targets = ([" ".join(words) for words in side] for side in zip(*listed))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "links")
        Aligner(n_samplers=1).align(sources, targets, links_filename_rev=str(path))
        lines = path.read_text("ascii").splitlines()
    found = [{int(i): int(j) for i, j in (x.split("-") for x in line.split())} for line in lines]
    return [list(map(links.get, range(len(words)))) for links, (words, _) in zip(found, listed)]


def align_by_model_one(pairs: _Pairs) -> list[list[int | None]]:
    """As `align`, less well but with no aligner: the links that IBM Model 1 finds both ways."""
    sources, targets = map(list, zip(*_tokenised(pairs)))
    found = []
    for there, back in zip(*map(hansards.posteriors, (sources, targets), (targets, sources))):
        i, j = ((np.arange(size) + 0.5) / size for size in there.shape)
        scores = np.sqrt(there * back.T) * np.exp(-abs(i[:, None] - j))
        found.append([int(row.argmax()) if row.max() > _WEAKEST_LINK else None for row in scores])
    return found


def bleu(translate: Callable[[str], str], pairs: _Pairs) -> float:
    """From 0 to 1, for a function's translations of the sources, on the tokens as they are."""
    try:
        from sacrebleu import BLEU
    except ImportError:
        raise ccm.CCMError("BLEU needs sacrebleu: pip install 'ccm-lang[translation]'") from None
    sources, references = zip(*_joined(_tokenised(pairs)))
    found = BLEU(tokenize="none", force=True).corpus_score([*map(translate, sources)], [references])
    return min(found.score / 100, 1.0)


def sentence(result: ccm.Result) -> str:
    """The target sentence in an answer of the model `translation`."""
    if result.status not in ("optimal", "feasible"):
        raise ccm.DataError(f"a result that is `{result.status}` holds no translation")
    words, i = [result["gap"][0]], 0
    while i := result["next"][i]:
        words += [result["word"][i], result["gap"][i]]
    return " ".join(word for word in words if word != NULL)


class Translator:
    """A trigram classifier, a lexicon and a language model, from (source, target) pairs.

    `links` has the form that `align` gives, and is its result by default. `weights` maps the
    terms `trigram`, `fluency`, `lexicon`, `null`, `length` and `jump` to their weights, and may be
    changed. `model` is a changed copy of `translation`, whose trigram classifier is then used.
    """

    tokenizes = False
    """Whether a text is first put in lower case and split at punctuation, as the pairs were."""

    def __init__(
        self, pairs: _Pairs, links: Iterable[_Links] | None = None, model: ccm.Model | None = None
    ) -> None:
        self._model = model or ccm.load("translation")
        listed = _tokenised(pairs)
        aligned = list(align(_joined(listed)) if links is None else links)
        if len(aligned) != len(listed):
            raise ccm.DataError(f"there are {len(listed)} pairs, but links for {len(aligned)}")
        examples = [_example(k, *pair, own) for k, (pair, own) in enumerate(zip(listed, aligned))]
        self.weights = dict(_WEIGHTS)
        self._language = LanguageModel(target for _, target in listed)
        self._lexicon: dict[str, Counter[str]] = defaultdict(Counter)
        for example in examples:
            for source, word in zip(example["source"], example["word"][1:]):
                self._lexicon[source][word] += 1
        # This gives no training row, and puts NULL in the vocabulary.
        examples.append(_example(0, [NULL], [], [None]))
        self._classifier = _trigram_model(self._model).fit(examples)

    def model(self) -> ccm.Model:
        """The model with all that was learned, which `save` writes and `Translator.of` takes."""
        trained = context_of(self._classifier).trained
        assert isinstance(trained, Trained)
        own = {
            "weights": dict(zip(FEATURES, map(float, self._vector()))),
            "tokenizes": self.tokenizes,
            "lexicon": {source: dict(counts) for source, counts in self._lexicon.items()},
            "trigrams": [[*gram, count] for gram, count in self._language.trigrams.items()],
        }
        return remake(self._model, trained=replace(trained, extras={"translator": own}))

    @classmethod
    def of(cls, model: ccm.Model) -> Translator:
        """The translator in a model from `model()`, or from `ccm train translation`."""
        made = cls.__new__(cls)
        made._restore(model)  # noqa: SLF001
        return made

    def _restore(self, model: ccm.Model) -> None:
        trained = context_of(model).trained
        if not isinstance(trained, Trained) or "translator" not in trained.extras:
            raise ccm.ModelError("this is no trained translator; `ccm train translation` makes one")
        own = trained.extras["translator"]
        try:
            self.weights = msgspec.convert(own["weights"], dict[str, float])
            self.tokenizes = msgspec.convert(own["tokenizes"], bool)
            lexicon = msgspec.convert(own["lexicon"], dict[str, dict[str, _Count]])
            grams = msgspec.convert(own["trigrams"], list[tuple[str, str, str, _Count]])
        except (msgspec.ValidationError, KeyError, TypeError) as error:
            raise ccm.ModelError(f"this saved translator is damaged: {error}") from None
        self._lexicon = {source: Counter(counts) for source, counts in lexicon.items()}
        self._language = LanguageModel((), {gram[:3]: gram[3] for gram in grams})
        self._model, self._classifier = model, remake(_trigram_model(model), trained=trained)

    def translate(self, text: str) -> str:
        """The translation that hill climbing finds. An unknown word is copied."""
        if not self._tokens(text):
            return ""
        return " ".join(words_of(search.climb(self._space(text), self._vector())))

    def gloss(self, text: str) -> str:
        """Word for word: what each word was most often aligned with, which may be nothing."""
        counts = (self._lexicon.get(word) or Counter([word]) for word in self._tokens(text))
        return " ".join(word for each in counts if (word := each.most_common(1)[0][0]) != NULL)

    def instance(self, text: str) -> dict[str, Any]:
        """Data for the model `translation`, with hill climbing's answer as its gold values."""
        space = self._space(text)
        return space.instance(self.weights) | space.values(search.climb(space, self._vector()))

    def tune(self, pairs: _Pairs, rounds: int = 3) -> None:
        """Set `weights` for the best BLEU on these pairs, which training should not have seen."""
        sources, references = zip(*_joined(_tokenised(pairs)))
        try:
            tuned = search.tune(list(map(self._space, sources)), references, self._vector(), rounds)
        except ImportError:
            message = "tuning needs sacrebleu: pip install 'ccm-lang[translation]'"
            raise ccm.CCMError(message) from None
        self.weights = dict(zip(FEATURES, tuned))

    def _tokens(self, text: str) -> list[str]:
        if not isinstance(text, str):
            raise ccm.DataError(f"a sentence must be a string, not {type(text).__name__}")
        return (parallel.tokenize(text) if self.tokenizes else text).split()

    def _vector(self) -> list[float]:
        if set(self.weights) != set(FEATURES):
            raise ccm.DataError(f"`weights` must have exactly the keys {', '.join(FEATURES)}")
        return [self.weights[name] for name in FEATURES]

    def _space(self, text: str) -> Space:
        if not (source := self._tokens(text)):
            raise ccm.DataError("the sentence has no words")
        # Predictions need no vocabulary, and reading it for each sentence would be slow.
        data = {"n": len(source), "source": source, "Target": [NULL]}
        predicted = self._classifier.predict(data)["trigram"]
        trigrams, lexicon = zip(*map(self._evidence, source, predicted))
        return Space(source, trigrams, lexicon, self._language)

    def _evidence(self, source: str, listed: Any) -> tuple[list[Prediction], dict[str, float]]:
        """A word's trigrams, and log P(target word | this word) for its options.

        Those are the best trigrams' middles, its most frequent translation, and NULL.
        """
        counts = self._lexicon.get(source) or Counter([source])
        trigrams = [Prediction(tuple(v), c) for v, c in listed[:_MOST_TRIGRAMS] if v[1] in counts]
        usual = next((word for word, _ in counts.most_common(2) if word != NULL), source)
        total = counts.total() + _SMOOTHING
        words = [*(p.values[1] for p in top(trigrams, CONSTRAINTS, True)), usual, NULL]
        return trigrams, {word: math.log((counts[word] + _SMOOTHING) / total) for word in words}


def _trigram_model(model: ccm.Model) -> ccm.Model:
    """The file with the classifier, which is a model by itself and needs none of the tables."""
    meso = context_of(model).program.declarations.get("trigram")
    if not isinstance(meso, Meso):
        raise ccm.ModelError("a translator needs the meso `trigram` of `rules/trigrams.ccm`")
    return ccm.Model([meso.span.source], imports=imports_of(model))


def _tokenised(pairs: _Pairs) -> list[tuple[list[str], list[str]]]:
    listed = []
    for number, pair in enumerate(pairs, 1):
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        if not (is_pair and all(isinstance(text, str) and text.strip() for text in pair)):
            raise ccm.DataError(f"pair {number} must be two strings that both have words")
        listed.append((pair[0].split(), pair[1].split()))
    if not listed:
        raise ccm.DataError("there are no sentence pairs")
    return listed


def _joined(pairs: list[tuple[list[str], list[str]]]) -> list[tuple[str, str]]:
    return [(" ".join(source), " ".join(target)) for source, target in pairs]


def _example(number: int, source: list[str], target: list[str], links: _Links) -> dict[str, Any]:
    if len(links) != len(source) or any(j not in (None, *range(len(target))) for j in links):
        raise ccm.DataError(
            f"the links of pair {number + 1} must be {len(source)} positions "
            f"from 0 to {len(target) - 1}, or None"
        )
    padded = [EDGE, *target, EDGE]
    trigrams = [[NULL] * 3 if j is None else padded[j : j + 3] for j in links]
    left, word, right = map(list, zip([EDGE] * 3, *trigrams))
    return {"n": len(source), "source": source, "left": left, "word": word, "right": right}
