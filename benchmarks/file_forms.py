"""One corpus in each file form, trained and scored by the same two commands.

    python benchmarks/file_forms.py TRAIN TEST [--columns word,_,tag] [--sentences 2000]

TRAIN and TEST are column files with BIO tags, such as CoNLL-2002's esp.train and esp.testb. The
files are written here with the standard library and pyarrow, and not by ccm.
"""

import argparse
import csv
import io
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.data.schemes import spans

Sentence = dict[str, Any]
Corpus = list[Sentence]


def tokens(corpus: Corpus) -> Iterator[tuple[int, str, str]]:
    return ((k, *pair) for k, s in enumerate(corpus, 1) for pair in zip(s["word"], s["tag"]))


def columns(corpus: Corpus, row: Callable[[Sentence], Iterable[str]], top: str) -> str:
    return top + "".join("\n".join(row(sentence)) + "\n\n" for sentence in corpus)


def plain_rows(sentence: Sentence, mark: str = " ") -> Iterator[str]:
    return map(mark.join, zip(sentence["word"], sentence["tag"]))


def numbered_rows(sentence: Sentence) -> Iterator[str]:
    return (f"{k}\t{row}" for k, row in enumerate(plain_rows(sentence, "\t"), 1))


def bracket_rows(sentence: Sentence) -> Iterator[str]:
    cells = ["*"] * len(sentence["word"])
    for start, stop, kind in spans(sentence["tag"]):
        cells[start] = f"({kind}*"
        cells[stop - 1] = f"({kind})" if stop - start == 1 else "*)"
    pairs = enumerate(zip(sentence["word"], cells))
    return (f"doc 0 {k} {word} - * - - - - {cell} -" for k, (word, cell) in pairs)


def table(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def parquet(rows: list[dict[str, Any]]) -> bytes:
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stream)
    return stream.getvalue()


def lines(objects: Iterable[Any]) -> str:
    return "".join(json.dumps(each) + "\n" for each in objects)


def spacy_document(sentence: Sentence) -> dict[str, Any]:
    words = sentence["word"]
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return {
        "text": " ".join(words),
        "ents": [
            {"start": starts[first], "end": starts[stop] - 1, "label": kind}
            for first, stop, kind in spans(sentence["tag"])
        ],
        "tokens": [{"start": k, "end": k + len(word)} for k, word in zip(starts, words)],
    }


def doccano_line(sentence: Sentence) -> dict[str, Any]:
    document = spacy_document(sentence)
    return {"text": document["text"], "label": [list(e.values()) for e in document["ents"]]}


def label_studio_task(sentence: Sentence) -> dict[str, Any]:
    text, found = doccano_line(sentence).values()
    values = [{"start": a, "end": b, "text": text[a:b], "labels": [kind]} for a, b, kind in found]
    result = [{"type": "labels", "value": value} for value in values]
    return {"data": {"text": text}, "annotations": [{"result": result}]}


TITLES = ("sentence", "word", "tag")
FORMS: dict[str, Callable[[Corpus], str | bytes]] = {
    "sentences.jsonl": lines,
    "header.conll": lambda corpus: columns(corpus, plain_rows, "word tag\n"),
    "plus.conllup": lambda corpus: columns(
        corpus, numbered_rows, "# global.columns = ID FORM NER\n"
    ),
    "brackets.conll": lambda corpus: columns(
        corpus, bracket_rows, "#begin document (doc); part 0\n"
    ),
    "tokens.csv": lambda corpus: table([TITLES, *tokens(corpus)]),
    "spreadsheet.csv": lambda corpus: (
        "\ufeffsep=;\r\n" + table([["Corpus"], [], map(str.title, TITLES), *tokens(corpus)], ";")
    ),
    "tokens.tsv": lambda corpus: columns(corpus, lambda s: plain_rows(s, "\t"), "word\ttag\n"),
    "sentences.csv": lambda corpus: table(
        [TITLES[1:], *(map(json.dumps, s.values()) for s in corpus)]
    ),
    "tokens.parquet": lambda corpus: parquet([dict(zip(TITLES, row)) for row in tokens(corpus)]),
    "sentences.parquet": parquet,
    "spacy.jsonl": lambda corpus: lines(map(spacy_document, corpus)),
    "doccano.jsonl": lambda corpus: lines(map(doccano_line, corpus)),
    "label-studio.json": lambda corpus: json.dumps(list(map(label_studio_task, corpus))),
}


def span_f1(form: str, train: Corpus, test: Corpus, folder: Path) -> float:
    """That of `ccm train ner TRAIN --method local -o MODEL`, and then `ccm eval MODEL TEST`."""
    for part, corpus in {"train": train, "test": test}.items():
        content = FORMS[form](corpus)
        path = folder / f"{part}-{form}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    model = folder / "model.ccmz"
    run("train", "ner", "--method=local", folder / f"train-{form}", "-o", model)
    report = json.loads(run("eval", model, folder / f"test-{form}", "--json"))
    return report["metrics"]["tag"]["span_f1"]["constrained"]


def run(*arguments: object) -> str:
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    if done.exit_code or "warning" in done.stderr:
        raise RuntimeError(done.stderr)
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--columns", default="word,_,tag")
    parser.add_argument("--sentences", type=int, default=2000, help="of each file")
    options = parser.parse_args()
    train, test = (
        [
            {"word": sentence["word"], "tag": sentence["tag"]}
            for sentence in islice(ccm.read(path, options.columns), options.sentences)
        ]
        for path in (options.train, options.test)
    )
    print("| Form | Span F1 | CPU seconds |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for form in FORMS:
            start = time.process_time()
            score = span_f1(form, train, test, Path(folder))
            print(f"| {form} | {100 * score:.2f} | {time.process_time() - start:.1f} |", flush=True)


if __name__ == "__main__":
    main()
