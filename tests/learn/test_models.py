"""The ready models that can be trained as they ship, and the reader of citations."""

import pytest

import ccm
from ccm import library
from ccm.tasks import cora

CITATIONS = """\
<author> R. Okafor. </author> <title> Counting stars. </title> <date> 2004. </date>
<author> M. Lind. </author> <title> Counting sheep </title>, <pages> pp. 3-9 </pages> <br>
"""
WORDS = ["Ada", "Lovelace", "lives", "in", "London"]
TAGGED = {"word": WORDS, "tag": ["B-PER", "I-PER", "O", "O", "B-LOC"]}
EXAMPLES = {
    "ner": TAGGED,
    "chunking": TAGGED | {"pos": ["NNP", "NNP", "VBZ", "IN", "NNP"]},
    "entity_relation": {
        "word": WORDS,
        "first": [0, 4],
        "last": [1, 4],
        "ent": ["person", "location"],
        "rel": [[None, "lives_in"], ["irrelevant", None]],
    },
    "citations": {"word": ["Lind", ".", "2004"], "field": ["author", "author", "date"]},
}


@pytest.mark.parametrize("method", ["local", "perceptron"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_each_learns_an_example_and_can_be_saved(name, method, tmp_path):
    example = EXAMPLES[name]
    ccm.load(name).fit([example] * 2, method=method).save(tmp_path / "m.ccmz")
    values = ccm.load(tmp_path / "m.ccmz").solve(example).values
    assert values and values == {variable: example[variable] for variable in values}


def test_rules_keep_a_citations_title_in_one_piece():
    data = next(ccm.read(library.example_path("citations")))
    model = ccm.load("citations")
    assert model.solve(data)["field"] == ["author", "author", "title", "title", "title", "date"]
    free = dict.fromkeys(["once", "punctuation", "years"], 0)
    assert model.solve(data | free)["field"][3] == "author"


def test_citations_are_read_as_people_save_them(tmp_path):
    (path := tmp_path / "c.txt").write_text(CITATIONS + "Lind, untagged.\n")
    _, second, plain = clean = list(cora.read(path))
    assert second["word"] == ["M", ".", "Lind", ".", "Counting", "sheep", ",", "pp", ".", *"3-9"]
    assert second["field"] == ["author"] * 4 + ["title"] * 3 + ["pages"] * 5
    assert plain == {"word": ["Lind", ",", "untagged", "."]}
    text = path.read_text().replace("\n", "\r\n\r\n").replace("<date>", "\t<DATE>")
    path.write_bytes(text.encode("utf-8-sig"))
    assert list(cora.read(path)) == clean


def test_a_stray_closing_tag_is_located(tmp_path):
    (path := tmp_path / "c.txt").write_text(CITATIONS + "<author> Lind </title>")
    with pytest.raises(ccm.DataError, match=r"c\.txt:3: `</title>` closes"):
        list(cora.read(path))
