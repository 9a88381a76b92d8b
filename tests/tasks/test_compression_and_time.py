"""The readers for `compression`, `temporal` and `timeline`, and training on what they give."""

import json

import pytest

import ccm
from ccm.corpora.judges import JUDGES
from ccm.tasks import compression, timeml

TML = """<?xml version="1.0"?>
<TimeML><DCT><TIMEX3 tid="t0" value="2020-02">February</TIMEX3></DCT>
<TEXT>Dr. Roe <EVENT eid="e1" class="OCCURRENCE">left</EVENT>
<TIMEX3 tid="t1" value="2020-01-31">on Friday</TIMEX3>.
She <EVENT eid="e2" class="REPORTING">wrote</EVENT>.</TEXT>
<MAKEINSTANCE eiid="ei8" eventID="e2" tense="PAST" aspect="NONE"/>
<MAKEINSTANCE eiid="ei9" eventID="e1" tense="PAST" aspect="NONE"/>
<TLINK eventInstanceID="ei8" relatedToEventInstance="ei9" relType="AFTER"/>
<TLINK timeID="t1" relatedToEventInstance="ei9" relType="INCLUDES"/>
<TLINK eventInstanceID="ei9" relatedToTime="t0" relType="BEFORE"/>
<TLINK timeID="t1" relatedToTime="t0" relType="BEFORE"/>
</TimeML>"""


def written(path, text):
    path.write_text(text, "utf-8-sig", newline="\r\n")
    return path


def sentences(tmp_path, text, summary):
    line = json.dumps({"text": text, "summaries": [summary]})
    return list(compression.read(written(tmp_path / "c.jsonl", f"\n{line}\n")))


def test_a_repeated_word_is_kept_beside_its_neighbour(tmp_path):
    [sentence] = sentences(tmp_path, "Then the cat saw the dog run", "The dog run")
    assert sentence["keep"] == [False] * 4 + [True] * 3


def test_a_summary_that_rewrites_is_refused(tmp_path):
    with pytest.raises(ccm.DataError, match=r"c.jsonl:2: .*`dogs` has no place"):
        sentences(tmp_path, "dogs chase cats", "cats dogs")


def test_centres_and_chains_are_topical():
    texts = ["ship crew sea", "gull crew ship", "ship port gull"]
    document = [{"form": text.split(), "upos": ["NOUN"] * 3} for text in texts]
    marks = [[True, False, False], [False, True, True], [True, False, False]]
    assert compression.topical(document) == marks


@pytest.mark.parametrize("left_out", [None, "gram"])
def test_compression_learns_with_or_without_gold_trigrams(tmp_path, left_out):
    [sentence] = sentences(tmp_path, "old dogs bark loudly", "dogs bark")
    sentence |= {
        "upos": ["ADJ", "NOUN", "VERB", "ADV"],
        "head": [2, 3, 0, 3],
        "deprel": ["amod", "nsubj", "root", "advmod"],
    }
    sentence.pop(left_out, None)
    trained = ccm.load("compression").fit([sentence] * 20)
    unseen = sentence | {"form": ["big", "owls", "hoot", "softly"], "longest": 2}
    assert trained.solve(unseen)["keep"] == [False, True, True, False]


def test_keeping_every_word_scores_as_keeping_the_first():
    def f1(*keep):
        answer = ccm.Result("feasible", 0.0, values={"keep": list(map(bool, keep))})
        return JUDGES["truncated_f1"][0]([{"keep": [False, True, True, False]}], [answer])

    assert f1(1, 1, 1, 1) == f1(1, 1, 0, 0) == 0.5
    assert (f1(0, 1, 1, 0), f1(0, 1, 0, 0), f1()) == pytest.approx((1, 2 / 3, 0))


def test_a_cost_on_vague_ventures_an_order():
    data = {"Events": 2, "Pairs": [[0, 1]], "order": [[-1, -4, -4, -4, -4, -0.6]]}
    found = [ccm.load("temporal").solve(data, {"vague_cost": x})["rel"] for x in (None, 0.5)]
    assert found == [["vague"], ["before"]]


def test_timeml_links_follow_the_text(tmp_path):
    [document] = timeml.read(written(tmp_path / "d.tml", TML))
    assert [document["word"][k] for k in document["at"]] == ["left", "wrote"]
    assert [document["sentence"][k] for k in document["at"]] == [0, 1]
    assert (document["Pairs"], document["rel"]) == ([[0, 1]], ["before"])
    assert (document["Anchors"], document["during"]) == ([[0, "t1"], [0, "t0"]], [True, False])
    assert document["last"][0] - document["last"][1] == 29
    best = ccm.load("timeline").fit([document] * 3).solve(document)
    assert best.values == {"rel": ["before"], "during": [True, False]}


def test_matres_replaces_the_links(tmp_path):
    written(tmp_path / "d.tml", TML)
    rows = written(tmp_path / "m.txt", "d\twrote\tleft\t8\t9\tBEFORE\n\nd\ta\tb\t8\t77\tEQUAL\n")
    [document] = timeml.read_matres(rows, tmp_path)
    assert (document["Pairs"], document["rel"]) == ([[0, 1]], ["after"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TML[:-3], "d.tml:12: not valid XML"),
        (TML.replace("AFTER", "SOON"), "`SOON` is no temporal"),
    ],
)
def test_faulty_timeml(tmp_path, text, message):
    with pytest.raises(ccm.DataError, match=message):
        list(timeml.read(written(tmp_path / "d.tml", text)))
