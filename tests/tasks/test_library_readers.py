"""The corpus readers of the ready models, and training on what they read."""

import json

import pytest

import ccm
from ccm.tasks import hansards, litbank, opener, propositions

ROLES = """\
# text = The baker who won smiled
1 The the DET DT _ 2 det _ _ _ _ _
2 baker baker NOUN NN _ 5 nsubj _ _ _ ARG0 ARG0
3 who who PRON WP _ 4 nsubj _ _ _ R-ARG0 _
4 won win VERB VBD _ 2 acl:relcl _ _ win.01 V _
5 smiled smile VERB VBD _ 0 root _ _ smile.01 _ V

1 Hello hello INTJ UH _ 0 root _ _ _
""".replace(" ", "\t")

STORY = """\
#begin document (story); part 0
story 0 0 Nora _ (1)
story 0 1 met _
story 0 2 her _ (2|(1)
story 0 3 brother _ 2)

story 0 0 He _ (2)
story 0 1 thanked _
story 0 2 her _ (1)
#end document
"""

REVIEW = {
    "text": "We really loved it",
    "opinions": [
        {"Source": [["We"], ["0:2"]], "Polar_expression": [["really loved"], ["3:15"]]},
        {"Source": [[], []], "Polar_expression": [["loved"], ["10:15"]]},
    ],
}


@pytest.fixture(params=["clean", "windows"])
def save(request, tmp_path):
    def write(text, name="corpus"):
        if request.param == "windows":
            text = "\ufeff" + (text + "\n").replace("\n", "\r\n")
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.filterwarnings("ignore:.*cannot be AUX")
def test_pos_tagging_learns_from_conllu(save):
    sentence = next(ccm.read(save(ROLES, "tags.conllu")))
    trained = ccm.load("pos_tagging").fit([sentence])
    assert trained.solve({"form": sentence["form"]})["upos"] == sentence["upos"]


def test_propositions_give_an_instance_for_each_predicate(save):
    won, smiled = propositions.read(save(ROLES), {"win.01": ["ARG0"]})
    assert list(zip(won["first"], won["last"], won["role"])) == [
        (0, 0, "O"),
        (0, 1, "ARG0"),
        (2, 2, "R-ARG0"),
        (4, 4, "O"),
    ]
    assert (smiled["first"], smiled["last"], smiled["path"]) == ([0], [3], [">nsubj"])
    assert (won["Frame"], len(smiled["Frame"])) == (["ARG0"], 6)
    assert propositions.frames([won, won, smiled], at_least=2) == {"win.01": ["ARG0"]}
    assert ccm.load("srl").fit([won, smiled] * 5).solve(won)["role"] == won["role"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5\tnsubj", "9\tnsubj", "the head `9`"),
        ("5\tnsubj", "4\tnsubj", "cycle"),
        ("ARG0\tARG0", "ARG0", "2 predicates and 1 columns"),
        ("\t", " ", "between tabs"),
    ],
)
def test_faulty_propositions(save, old, new, message):
    with pytest.raises(ccm.DataError, match=message):
        list(propositions.read(save(ROLES.replace(old, new))))


def test_litbank_reads_nested_mentions(save):
    story, again = litbank.read(save(STORY * 2))
    assert story == again
    assert story["text"] == ["Nora", "her brother", "her", "He", "her"]
    assert story["kind"] == ["name", "noun", "she", "he", "she"]
    assert story["inside"] == [-1, -1, 1, -1, -1]
    assert (story["sentence"], story["cluster"]) == ([0, 0, 0, 1, 1], [1, 2, 1, 2, 1])


@pytest.mark.parametrize("name", ["coref_best_link", "coref_all_link"])
def test_coreference_learns_from_clusters(save, name):
    (story,) = litbank.read(save(STORY))
    trained = ccm.load(name).fit([story] * 5)
    del story["cluster"]
    assert litbank.clusters(trained.solve(story)["link"]) == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("old", "message", "line"), [(" 2)", "never closed", 4), ("(2|", "closes no mention", 5)]
)
def test_unbalanced_brackets(save, old, message, line):
    with pytest.raises(ccm.DataError, match=message) as caught:
        list(litbank.read(save(STORY.replace(old, ""))))
    assert caught.value.line == line


def test_opener_gives_tags_and_links_to_learn_from(save):
    (review,) = opener.read(save(json.dumps([REVIEW]), "reviews.json"))
    assert review["tag"] == ["B-holder", "B-expression", "I-expression", "O"]
    assert review["link"][0] == [None, True, False, False]
    best = ccm.load("opinion").fit([review] * 5).solve({"word": review["word"]})
    assert (best["tag"], best["link"]) == (review["tag"], review["link"])


def test_opener_names_an_offset_outside_the_text(save):
    text = json.dumps([REVIEW]).replace("3:15", "30:45")
    with pytest.raises(ccm.DataError, match="sentence 1: `30:45`"):
        list(opener.read(save(text, "reviews.json")))


def parallel(save, links):
    french = save("<s snum=1> chat noir </s>\nchat gris\nchien noir\n", "f")
    english = save("<s snum=1> black cat </s>\ngrey cat\nblack dog\n", "e")
    return list(hansards.read(french, english, save(links, "links")))


def test_alignment_learns_from_sure_links(save):
    pairs = hansards.with_associations(parallel(save, "0-1 1-0 1-1-P\n0-1 1-0\n0-1 1-0\n"))
    assert pairs[0]["link"] == [[False, True], [True, None]]
    assert pairs[0]["association"][0][1] > pairs[0]["association"][0][0]
    trained = ccm.load("word_alignment").fit(pairs[1:])
    assert trained.solve(pairs[0])["link"] == [[False, True], [True, False]]


def test_alignment_refuses_a_link_past_the_sentence(save):
    with pytest.raises(ccm.DataError, match="`0-2` is not a link"):
        parallel(save, "0-2\n0-1\n0-1\n")


def test_error_rate_forgives_possible_links():
    gold = [[[True, None], [False, True]]]
    assert hansards.error_rate(gold, [[[True, True], [False, True]]]) == 0
    assert hansards.error_rate(gold, [[[True, True], [True, False]]]) == pytest.approx(1 - 3 / 5)
