"""Translation by constraint satisfaction inference: BLEU, and hill climbing's search error.

    python benchmarks/csi_translation.py tatoeba FOLDER      # eng-nld.txt.gz
    python benchmarks/csi_translation.py multi30k FOLDER     # *.lc.norm.tok.{de,en}[.gz]

Both translate into English, and score lower-cased tokens against one reference. The exit status
is 1 if BLEU is less than 3 above that of word-for-word translation from the same alignments.
"""

import argparse
import sys
import time
from pathlib import Path

from sacrebleu import BLEU

import ccm
from ccm.tasks.translation import Translator, sentence

TARGET_GAIN = 3
Pairs = list[tuple[str, str]]


def bleu(outputs: list[str], pairs: Pairs) -> float:
    references = [[target for _, target in pairs]]
    return BLEU(tokenize="none", force=True).corpus_score(outputs, references).score


def search_error(translator: Translator, pairs: Pairs, seconds: float) -> None:
    """Solve the same objective as an integer program, and compare where that is proved."""
    model, began = ccm.load("translation"), time.process_time()
    proved, climbed, exact, errors = [], [], [], 0
    for source, target in pairs:
        data = translator.instance(source)
        found = model.evaluate(data, {k: data[k] for k in ("word", "left", "right", "next", "gap")})
        best = model.solve(data, solver="cpsat", time_limit=seconds)
        assert found.feasible
        if best.status == "optimal":
            errors += best.objective > found.objective + 1e-6
            proved.append((source, target))
            climbed.append(translator.translate(source))
            exact.append(sentence(best))
    each = (time.process_time() - began) / len(pairs)
    print(f"exact: {len(proved)} of {len(pairs)} proved, {each:.2f} s each; {errors} search errors")
    if proved:
        print(f"  BLEU there: {bleu(climbed, proved):.2f} climbed, {bleu(exact, proved):.2f} exact")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", choices=["tatoeba", "multi30k"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", type=int, help="the most pairs to train on")
    parser.add_argument("--test", type=int, help="the most sentences to translate")
    parser.add_argument("--dev", type=int, default=200, help="sentences that tune the weights")
    parser.add_argument("--exact", type=int, default=0, help="short sentences to solve exactly")
    parser.add_argument("--short", type=int, default=5, help="the most tokens that those have")
    parser.add_argument("--seconds", type=float, default=20, help="the time limit for each")
    options = parser.parse_args()
    train, dev, test = (
        [(e["source"], e["target"]) for e in ccm.corpora.read(options.folder, "translation", part)]
        for part in ("train", "dev", "test")
    )
    train, test = train[: options.train], test[: options.test]
    translator = Translator(train)
    translator.tune(dev[: options.dev])
    print(f"{len(train)} training pairs, {len(test)} test sentences; weights {translator.weights}")
    baseline = bleu([translator.gloss(source) for source, _ in test], test)
    began = time.process_time()
    ours = bleu([translator.translate(source) for source, _ in test], test)
    print(f"BLEU: word for word {baseline:.2f}, CSI {ours:.2f}", end="")
    print(f" in {time.process_time() - began:.0f} s", flush=True)
    short = [pair for pair in test if len(pair[0].split()) <= options.short][: options.exact]
    if short:
        search_error(translator, short, options.seconds)
    return int(ours < baseline + TARGET_GAIN)


if __name__ == "__main__":
    sys.exit(main())
