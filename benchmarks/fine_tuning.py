"""Fine-tune a small encoder on a few chunked sentences, with and without rules in the loss.

    python benchmarks/fine_tuning.py FOLDER [--labelled 40] [--seeds 3]

FOLDER holds conll2000/. Each seed draws its own labelled sentences from the training set, and the
semantic loss sees the words of the others. Span F1 is on a fixed sample of the test set, as the
mean and range over seeds. The settings below were fixed beforehand, and not tuned.
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import torch
from harness import cpu_time, print_header, print_row
from transformers import AutoModelForTokenClassification, AutoTokenizer

import ccm
from ccm.torch import Layer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STEPS, BATCH, TESTED = 80, 8, 400
RATE, HEAD_RATE, SEMANTIC_WEIGHT = 2e-4, 1e-2, 0.1
MOVES = "score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn"
METHODS = ("Cross-entropy", "Cross-entropy and semantic loss", "`Layer` with transitions")


class Tagger(torch.nn.Module):
    def __init__(self, tags, method):
        super().__init__()
        self.tags, self.method = tags, method
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.network = AutoModelForTokenClassification.from_pretrained(
            ENCODER, num_labels=len(tags)
        )
        self.network.base_model.embeddings.requires_grad_(False)
        self.layer = Layer(ccm.load("ner").extend(MOVES * (method == METHODS[2])), {"Tag": tags})

    def forward(self, sentences):
        """The scores of all pieces, and the mask of each word's first."""
        words = [each["word"] for each in sentences]
        pieces = self.tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        numbers = (pieces.word_ids(row) for row in range(len(words)))
        mask = [[b is not None and a != b for a, b in zip([None, *own], own)] for own in numbers]
        return self.network(**pieces).logits, torch.tensor(mask)

    def loss(self, labelled, unlabelled):
        emit, mask = self(labelled)
        gold = torch.full(mask.shape, -100)
        gold[mask] = torch.tensor([self.tags.index(t) for each in labelled for t in each["tag"]])
        mean = {"reduction": "token_mean"}
        if self.method == METHODS[2]:
            return self.layer({"emit": emit}, {"tag": gold}, masks={"Tokens": mask}, **mean)
        loss = torch.nn.functional.cross_entropy(emit[mask], gold[mask])
        if self.method == METHODS[1]:
            emit, mask = self(unlabelled)
            rules = self.layer.semantic_loss({"emit": emit}, masks={"Tokens": mask}, **mean)
            loss = loss + SEMANTIC_WEIGHT * rules
        return loss

    def fit(self, labelled, unlabelled, rng):
        head = [*self.network.classifier.parameters(), *self.layer.parameters()]
        encoder = self.network.base_model.encoder.parameters()
        groups = [{"params": encoder, "lr": RATE}, {"params": head, "lr": HEAD_RATE}]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, STEPS)
        self.train()
        for _ in range(STEPS):
            optimiser.zero_grad()
            self.loss(rng.sample(labelled, BATCH), rng.sample(unlabelled, BATCH)).backward()
            optimiser.step()
            schedule.step()
        self.eval()

    @torch.no_grad()
    def tagged(self, sentences):
        """By each word's best score, and by decoding."""
        plain, decoded = [], []
        for start in range(0, len(sentences), 32):
            emit, mask = self(sentences[start : start + 32])
            best = self.layer.decode({"emit": emit}, masks={"Tokens": mask})["tag"]
            for found, rows in ((plain, emit.argmax(-1)), (decoded, best)):
                found += [[self.tags[k] for k in row[kept]] for row, kept in zip(rows, mask)]
        return plain, decoded


def by_word(labelled, test):
    """The trivial baseline: each word's commonest tag, or else the commonest of all."""
    seen = defaultdict(Counter)
    for each in labelled:
        for word, tag in zip(each["word"], each["tag"]):
            seen[word.lower()][tag] += 1
    overall = sum(seen.values(), Counter())
    return [[seen.get(w.lower(), overall).most_common(1)[0][0] for w in s["word"]] for s in test]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labelled", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    train, test = (
        list(ccm.read(next(args.folder.glob(f"conll2000/{name}.txt*")), columns="word,_,tag"))
        for name in ("train", "test")
    )
    test = sorted(random.Random(0).sample(test, TESTED), key=lambda each: len(each["word"]))
    tags = sorted({tag for each in train for tag in each["tag"]})

    def f1(answers):
        found = [100 * ccm.metrics.span_f1([s["tag"] for s in test], each).f1 for each in answers]
        return f"{fmean(found):.1f} ({min(found):.1f} to {max(found):.1f})"

    draws = [random.Random(seed).sample(train, len(train)) for seed in range(args.seeds)]
    draws = [(mixed[: args.labelled], mixed[args.labelled :]) for mixed in draws]
    print_header("Loss", "F1 by argmax", "F1 decoded", "Training, s")
    print_row("None: each word's commonest tag", f1(by_word(own, test) for own, _ in draws), "", "")
    for method in METHODS:
        runs = []
        for seed, draw in enumerate(draws):
            torch.manual_seed(seed)
            tagger, rng = Tagger(tags, method), random.Random(seed)
            seconds, _ = cpu_time(lambda: tagger.fit(*draw, rng))  # noqa: B023
            runs.append((*tagger.tagged(test), seconds))
        plain, decoded, seconds = zip(*runs)
        print_row(method, f1(plain), f1(decoded), f"{fmean(seconds):.0f}")


if __name__ == "__main__":
    main()
