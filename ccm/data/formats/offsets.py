"""Text with character spans, as doccano, Label Studio and spaCy export it, as words and tags.

It reads doccano's JSONL; Label Studio's JSON, JSON-MIN and CSV, taking a task's ground truth or
else its last annotation; and spaCy's `Doc.to_json()`, `[text, {"entities": …}]` and `.spacy` files.

spaCy's tokens are kept. Other text is split at spaces and punctuation, or into characters in a
script without spaces. A span that starts or ends inside a token cuts it, so scores on such a file
may be slightly higher than on raw text. Of spans that overlap, the longer is kept.
"""

from __future__ import annotations

import re
import unicodedata
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from ccm.data.formats.names import WORDS, Names
from ccm.data.text import File, Record
from ccm.errors import CCMWarning, DataError, show

_SPAN_KEYS = ("ents", "entities", "spans", "label", "labels", "annotations", "completions")
_TOKEN = re.compile(r"[ad](?:[adm]|[-.](?=[ad])|(?<=d),(?=d))*|[^ ]m*")
"""Over the classes that `_class_of` gives."""
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Span(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None = None
    """What the file says that it covers."""


def with_tokens(records: Iterator[Record], names: Names, is_forced: bool) -> Iterator[Record]:
    """The records, in which each text with spans also has `n`, `word`, `offsets` and `tag`.

    A text with no spans gets its words only if that is forced, or the model needs them.
    """
    word = names.rename.get("word", "word")
    is_needed = is_forced or (word in names.declared and "text" not in names.declared)
    if names.has_model and not is_needed:
        return records
    return (
        _tokenised(record, data, names, is_needed, is_forced)
        if (data := record.data) and ("text" in data or "data" in data) and "word" not in data
        else record
        for record in records
    )


def _tokenised(
    record: Record, data: dict[str, Any], names: Names, is_needed: bool, is_forced: bool
) -> Record:
    if not is_forced and any(_is_words(data.get(key)) for key in WORDS):
        return record  # Its spans may well count those words.
    try:
        text = _text(data)
        key, spans = (None, None) if text is None else _spans(data)
        if text is not None and (is_needed or spans is not None):
            added = _words_and_tags(text, spans, _own_tokens(data), record.path)
            used = {key, "tokens"} if names.has_model or _own_tokens(data) else set()
            kept = {k: v for k, v in data.items() if k not in used or k in names.declared}
            record.data = names.applied(added) | kept
    except DataError as error:
        fault = DataError(error.message, path=record.path, line=record.line)
        if is_needed:
            record.data, record.error = None, fault
        else:  # It is sound JSON, which may be meant for another use.
            warnings.warn(f"{fault}; it gets no `word` and `tag`", CCMWarning, stacklevel=2)
    return record


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _text(data: dict[str, Any]) -> str | None:
    match data:
        case {"text": str(text)} | {"data": str(text)} | {"data": {"text": str(text)}}:
            return text
        case {"data": dict(fields), "annotations": list()}:  # Label Studio's key can be any.
            texts = [value for value in fields.values() if isinstance(value, str)]
            if len(texts) == 1:
                return texts[0]
            raise DataError("this task's `data` has no `text`, nor just one string to take for it")
    return None


def _spans(data: dict[str, Any]) -> tuple[str | None, list[Span] | None]:
    """The key that holds the spans, and those. None stands for a text that is not annotated."""
    lists = {key: value for key, value in data.items() if isinstance(value, list)}
    for key, items in lists.items():
        if items and all(isinstance(item, dict) and "result" in item for item in items):
            if key != "predictions":
                return key, _chosen_annotation(items)
        elif items and _span(items[0]) and (key in _SPAN_KEYS or "labels" in items[0]):
            return key, list(map(_required_span, items))
    is_task = isinstance(data.get("data"), dict)
    empty = [key for key in _SPAN_KEYS if lists.get(key) == [] and not is_task]
    if empty:
        return empty[0], []
    # Label Studio's short forms leave out the list of an annotation that has no spans.
    return None, [] if data.get("annotation_id") else None


def _chosen_annotation(annotations: list[dict[str, Any]]) -> list[Span] | None:
    """Of Label Studio's for one task: the ground truth, or else the last that was not skipped."""
    kept = [each for each in annotations if not each.get("was_cancelled")]
    if not kept:
        return None
    results = ([each for each in kept if each.get("ground_truth")] or kept)[-1]["result"]
    match results:
        case list() if all(isinstance(each, dict) for each in results):
            labelled = (each for each in results if each.get("type", "labels") == "labels")
            return [_required_span(each.get("value")) for each in labelled]
    raise DataError("an annotation's `result` must be a list of objects")


def _span(item: Any) -> Span | None:
    match item:
        case (
            [int(start), int(end), str(label), *_]
            | {"start": int(start), "end": int(end), "label": str(label) | int(label)}
            | {"start_offset": int(start), "end_offset": int(end), "label": str(label) | int(label)}
        ):
            return Span(start, end, str(label))
        case {"start": int(start), "end": int(end), "labels": [str(label), *_]}:
            text = item.get("text")
            return Span(start, end, label, text if isinstance(text, str) else None)
    return None


def _required_span(item: Any) -> Span:
    if (span := _span(item)) is None:
        raise DataError(f"a span needs a start, an end and a label, and this is {item!r:.80}")
    return span


def _own_tokens(data: dict[str, Any]) -> list[tuple[int, int]] | None:
    found = []
    for token in data["tokens"] if isinstance(data.get("tokens"), list) else ():
        match token:
            case {"start": int(start), "end": int(end)}:
                found.append((start, end))
            case _:
                return None
    return found or None


def _words_and_tags(
    text: str, spans: list[Span] | None, tokens: list[tuple[int, int]] | None, path: str
) -> dict[str, Any]:
    placed = _apart([_placed(span, text) for span in spans or ()], path)
    if tokens is None:
        tokens = [found.span() for found in _TOKEN.finditer("".join(map(_class_of, text)))]
    # A span that starts or ends inside a token cuts it.
    cuts = sorted({edge for span in placed for edge in span[:2]})
    offsets = [
        [first, last]
        for start, end in sorted(tokens)
        for first, last in pairwise(
            [start, *cuts[bisect_left(cuts, start + 1) : bisect_left(cuts, end)], end]
        )
        if text[first:last].strip()
    ]
    found = {"n": len(offsets), "word": [text[a:b] for a, b in offsets], "offsets": offsets}
    if spans is None:
        return found
    tags, starts = ["O"] * len(offsets), [start for start, _ in offsets]
    for span in placed:
        inside = range(bisect_left(starts, span.start), bisect_left(starts, span.end))
        for position in inside:
            tags[position] = f"{'B' if position == inside[0] else 'I'}-{span.label}"
    return found | {"tag": tags}


def _placed(span: Span, text: str) -> Span:
    """The span in code points. Some versions of Label Studio count UTF-16 units."""
    if span.text is not None and _solid(text[span.start : span.end]) != _solid(span.text):
        units = text.encode("utf-16-le", "surrogatepass")
        start, end = (len(units[: 2 * k].decode("utf-16-le", "replace")) for k in span[:2])
        if _solid(text[start:end]) != _solid(span.text):
            covered = show(text[span.start : span.end])
            raise DataError(
                f"the span {span.start}–{span.end} covers {covered}, not {show(span.text)}"
            )
        return span._replace(start=start, end=end)
    if not 0 <= span.start < span.end <= len(text):
        raise DataError(
            f"the span {span.start}–{span.end} is no part of a text of {len(text):,} characters"
        )
    return span


def _solid(text: str) -> str:
    return "".join(text.replace("\\n", "").split())


def _apart(spans: list[Span], path: str) -> list[Span]:
    kept: list[Span] = []
    for span in sorted(dict.fromkeys(spans), key=lambda span: span.start - span.end):
        at = bisect_left(kept, span.start, key=lambda other: other.start)
        if all(o.end <= span.start or span.end <= o.start for o in kept[max(at - 1, 0) : at + 1]):
            kept.insert(at, span)
        else:
            message = f"{path} has spans that overlap, which tags cannot spell; the longer is kept"
            warnings.warn(message, CCMWarning, stacklevel=2)
    return kept


@cache
def _class_of(character: str) -> str:
    """`a` for a letter, `d` for a digit, `m` for a mark, and `x` for what is a token by itself."""
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    if category[0] == "M" or character in "\u200c\u200d\xad":
        return "m"
    if category[0] == "L" and not unicodedata.name(character, "").startswith(_UNSPACED):
        return "a"
    return "d" if category[0] == "N" else character if character in "-.," else "x"


def doc_bin(file: File) -> Iterator[Record]:
    """The documents of a `.spacy` file, as spaCy would give them in JSON."""
    try:
        import spacy
    except ImportError:
        raise DataError("a .spacy file needs spaCy: pip install spacy", path=file.path) from None
    content = file.content()
    try:
        documents = list(spacy.tokens.DocBin().from_bytes(content).get_docs(spacy.vocab.Vocab()))
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"this is no sound .spacy file: {error}", path=file.path) from None
    for number, document in enumerate(documents, 1):
        yield Record(file.path, number, document.to_json())
