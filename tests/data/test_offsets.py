"""Text with character spans, as annotation tools export it."""

import io
import json

import pytest

from ccm import CCMWarning, DataError, read

TEXT = "Mira Voss paid 1,5 in Oslo."
SPANS = [(0, 9, "PER"), (22, 26, "LOC")]
WORDS = ["Mira", "Voss", "paid", "1,5", "in", "Oslo", "."]
TAGS = ["B-PER", "I-PER", "O", "O", "O", "B-LOC", "O"]
VALUES = [{"start": a, "end": b, "text": TEXT[a:b], "labels": [label]} for a, b, label in SPANS]
RESULT = [{"type": "labels", "value": value} for value in VALUES] + [{"type": "relation"}]
EXPORTS = {
    "doccano": {"id": 1, "text": TEXT, "label": SPANS, "Comments": []},
    "doccano 1.3": {"id": 1, "data": TEXT, "label": SPANS},
    "doccano with relations": {
        "text": TEXT,
        "relations": [],
        "entities": [
            {"id": 5, "label": k, "start_offset": a, "end_offset": b} for a, b, k in SPANS
        ],
    },
    "Label Studio": {
        "data": {"story": TEXT},
        "predictions": [{"result": []}],
        "annotations": [{"result": []}, {"result": RESULT}, {"result": [], "was_cancelled": True}],
    },
    "Label Studio, minimal": {"text": TEXT, "id": 1, "ner": VALUES, "annotator": 1},
    "spaCy": {"text": TEXT, "ents": [{"start": a, "end": b, "label": k} for a, b, k in SPANS]},
    "spaCy's pairs": [TEXT, {"entities": SPANS}],
}


def one(value, **options):
    [found] = read(io.StringIO(json.dumps([value])), **options)
    return found


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports(tool):
    found = one(EXPORTS[tool])
    assert (found["word"], found["tag"], found["n"]) == (WORDS, TAGS, 7)
    assert [TEXT[a:b] for a, b in found["offsets"]] == WORDS


def test_spans_in_a_cell_of_a_table():
    cell = json.dumps(VALUES).replace('"', '""')
    [found] = read(io.StringIO(f'id,label,text\n1,"{cell}","{TEXT}"\n'))
    assert found["tag"] == TAGS


def test_spacy_keeps_its_own_tokens(tmp_path):
    spacy = pytest.importorskip("spacy")
    document = spacy.tokens.Doc(spacy.vocab.Vocab(), ["U.K.", " ", "won"], ents=["B-LOC", "O", "O"])
    spacy.tokens.DocBin(docs=[document]).to_disk(tmp_path / "a.spacy")
    for found in (one(document.to_json()), *read(tmp_path / "a.spacy")):
        assert (found["word"], found["tag"]) == (["U.K.", "won"], ["B-LOC", "O"])


@pytest.mark.parametrize(
    ("text", "span", "tokens"),
    [
        ("我住在北京。", [3, 5], "我 住 在 北/B 京/I 。"),
        ("Oslo-based co-op", [0, 4], "Oslo/B -based co-op"),
        ("in  Oslo  now", [3, 9], "in Oslo/B now"),
        ("मैं दिल्ली में", [4, 10], "मैं दिल्ली/B में"),
    ],
)
def test_tokens_follow_the_script_and_the_spans(text, span, tokens):
    found = one({"text": text, "label": [[*span, "X"]]})
    marks = ["" if tag == "O" else f"/{tag[0]}" for tag in found["tag"]]
    assert " ".join(map(str.__add__, found["word"], marks)) == tokens


def test_offsets_in_utf_16_units():
    value = {"start": 3, "end": 7, "text": "Oslo", "labels": ["LOC"]}
    assert one({"text": "🙂 Oslo", "label": [value]})["tag"] == ["O", "B-LOC"]


def test_no_spans_and_no_annotation():
    assert one({"text": "Hi there", "label": []})["tag"] == ["O", "O"]
    assert one({"text": "Hi", "annotation_id": 3})["tag"] == ["O"]
    for counted in ({"tokens": ["Hi"], "entities": [[0, 1, "X"]]}, {"links": [[7, 0, "X"]]}):
        assert one({"text": "Hi", **counted}) == {"text": "Hi", **counted}
    assert "tag" not in one({"data": {"text": "Hi"}, "annotations": []}, reader="label-studio")
    assert one({"text": "Hi there"}, reader="spans")["word"] == ["Hi", "there"]
    for other in ({"text": "Hi"}, {"text": "Hi", "label": ["kind"]}, {"data": [1], "spans": []}):
        assert one(other) == other


def test_spans_that_overlap_or_miss():
    with pytest.warns(CCMWarning, match="the longer is kept"):
        assert one({"text": TEXT, "label": [(5, 9, "X"), *SPANS]})["tag"] == TAGS
    for spans, message in [
        ([(22, 99, "LOC")], "no part of a text of 27 characters"),
        ([SPANS[0], [1, 2]], "needs a start, an end and a label"),
        ([VALUES[0] | {"start": 1}], 'covers "ira Voss", not "Mira Voss"'),
    ]:
        with pytest.raises(DataError, match=f":1: .*{message}"):
            one({"text": TEXT, "label": spans}, reader="spans")
        with pytest.warns(CCMWarning, match=message):
            assert "tag" not in one({"text": TEXT, "label": spans})
