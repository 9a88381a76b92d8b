import itertools

import pytest

from ccm.data.files import Reading, read
from ccm.data.files import records as records_of
from ccm.data.formats.conll import Sentence, write
from ccm.data.formats.names import Names
from ccm.data.schemes import SCHEMES, convert, spans
from ccm.errors import DataError, LimitError

COLUMNS = """\
-DOCSTART- -X- O

Ada NNP B-PER
paid VBD O

# # O
8.1 CD O
-DOCSTART- -X- O
1-2 CD O
_ SYM O
"""
UNIVERSAL = """\
# sent_id = first
# text = Don't go
1-2|Don't|_|_|_|_|_|_|_|_
1|Do|do|AUX|_|Mood=Imp|3|aux|_|_
2|n't|not|PART|_|_|3|advmod|_|_
3|go|go|VERB|_|_|0|root|_|SpaceAfter=No
3.1|go|go|VERB|_|_|_|_|3:conj|_

1|_|_|SYM|_|_|_|_|_|_|extra|
2|10 000|10 000|NUM|_|_|0|root|_|_|extra|

""".replace("|", "\t")


def records(path, columns=None):
    return records_of(path, Reading(columns))


@pytest.fixture
def save(tmp_path):
    def save(text, name="data.conll"):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        COLUMNS,
        COLUMNS.rstrip(),
        "\ufeff" + COLUMNS.replace("\n", "\r\n"),
        COLUMNS.replace(" ", "\t"),
        COLUMNS.replace(" ", "\t\t"),
        COLUMNS.replace(" ", "\t").replace("\n", "\t\n"),
        COLUMNS.replace(" ", "   ").replace("\n", " \n"),
        COLUMNS.replace("\n\n", "\n\t\n\n\n"),
        "#begin document (a); part 0\n# a note of some length\n" + COLUMNS + "#end document\n",
    ],
)
def test_column_files(save, text):
    assert list(read(save(text), "word,_,tag")) == [
        {"n": 2, "word": ["Ada", "paid"], "tag": ["B-PER", "O"]},
        {"n": 2, "word": ["#", "8.1"], "tag": ["O", "O"]},
        {"n": 2, "word": ["1-2", "_"], "tag": ["O", "O"]},
    ]


def test_words_that_look_like_something_else(save):
    text = "# note\n#tag\tO\nNew York\tB\n\n#tag O\n10\xa0000 O\n\n1 O\n1-2 O\n"
    words = [sentence["word"] for sentence in read(save(text), ["word", "tag"])]
    assert words == [["#tag", "New York"], ["#tag", "10\xa0000"], ["1", "1-2"]]


def test_conllu(save):
    first, second = read(save(UNIVERSAL, "a.CoNLLU"))
    assert isinstance(first, Sentence)
    assert first == {
        "id": "first",
        "n": 3,
        "form": ["Do", "n't", "go"],
        "lemma": ["do", "not", "go"],
        "upos": ["AUX", "PART", "VERB"],
        "xpos": [None] * 3,
        "feats": ["Mood=Imp", None, None],
        "head": [3, 3, 0],
        "deprel": ["aux", "advmod", "root"],
    }
    assert second["form"] == second["lemma"] == ["_", "10 000"]
    assert second["head"] == [None, 0]


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
def test_conllu_columns_can_be_renamed(save, name):
    first, _ = read(save(UNIVERSAL, name), "id,word,_,pos,_,_,head,...")
    assert (first["word"], first["head"]) == (["Do", "n't", "go"], [3, 3, 0])


def test_typed_columns(save):
    path = save("2 7 0.5 True I-X\n_ -1 -inf 0 I-X\n")
    [sentence] = read(path, "head, k:int, s:real, b:bool, tag:BILOU")
    assert sentence == {
        "n": 2,
        "head": [2, None],
        "k": [7, -1],
        "s": [0.5, float("-inf")],
        "b": [True, False],
        "tag": ["B-X", "L-X"],
    }
    assert next(read(path, "head:str,..."))["head"] == ["2", "_"]


def test_relation_lines_belong_to_their_sentence(save):
    text = "0 O 0 O UH Hi O O O\n\n\n1 Peop 0 O NNP Ada O O O\n1 Loc 1 O NNP Bath O O O\n\n"
    text += "0 1 Live_In\n\n"
    found = list(records(save(text), "_,ent,_,_,_,word,_,_,_"))
    assert [record.data["relations"] for record in found] == [[], [[0, 1, "Live_In"]]]
    assert "".join(write(record, {}) for record in found) == text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b 1", "has 2 columns, and `columns` names 3"),
        ("b c 1 O", "has 4 columns"),
        ("b one O", "column 2, `k`, takes an integer, not `one`"),
        ("b 1 PER", "takes a span tag"),
    ],
)
def test_a_bad_sentence_spoils_only_itself(save, row, message):
    text = f"a 1 O\n\na 1 O\n{row}\n\nc 1 O\n"
    first, bad, last = records(save(text), "word,k:int,tag:bio")
    assert (first.data["word"], last.data["word"]) == (["a"], ["c"])
    assert (bad.line, bad.error.line) == (3, 4)
    assert message in bad.error.message
    assert write(bad, {"tag": None}) == f"a 1 O\n{row}\n\n"


def test_conllu_sentences_that_run_together_are_an_error(save):
    with pytest.raises(DataError, match=r":8: word 4 .* blank line missing"):
        list(read(save(UNIVERSAL.replace("\n\n", "\n"), "a.conllu")))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("word,word", "twice"),
        ("word,,tag", "not a name"),
        ("word pos tag", "not a name"),
        ("_,_", "names no column"),
        ("n,tag", "sentence's length"),
        ("word,k:itn", "did you mean `int`"),
    ],
)
def test_bad_columns(save, columns, message):
    with pytest.raises(DataError, match=message):
        list(read(save(COLUMNS), columns))


def test_writing_changes_only_the_predicted_column(save):
    found = records(save(COLUMNS), "word,_,tag")
    text = "".join(write(record, {"tag": ["O", "O"]}) for record in found)
    assert text == COLUMNS.replace("B-PER", "O")

    first, second = records(save(UNIVERSAL, "a.conllu"))
    text = write(first, {"head": [2, 3, 0]}) + write(second, {})
    assert text == UNIVERSAL.replace("3\taux", "2\taux")


def test_writing_appends_a_variable_with_no_column(save):
    [record] = records(save("Ada\tB\npaid\tO\n\n"), "word,tag")
    values = {"keep": [True, None], "tag": None, "topic": "money", "link": [[True], [False]]}
    assert write(record, values) == "Ada\t_\ttrue\npaid\t_\t_\n\n"


@pytest.mark.parametrize(
    ("tags", "message"), [(["O"], "each of the 2 tokens"), (["O", "a b"], "split its column")]
)
def test_writing_refuses_what_would_not_read_back(save, tags, message):
    [record] = records(save("Ada B\npaid O\n"), "word,tag")
    with pytest.raises(DataError, match=message):
        write(record, {"tag": tags})


SPELLED = {
    "IOB1": "I-A I-A B-A I-B O I-A-B I-A-B I-A-B",
    "BIO": "B-A I-A B-A B-B O B-A-B I-A-B I-A-B",
    "BILOU": "B-A L-A U-A U-B O B-A-B I-A-B L-A-B",
    "BIOES": "B-A E-A S-A S-B O B-A-B I-A-B E-A-B",
}


@pytest.mark.parametrize("source", SPELLED)
def test_schemes(source):
    tags = SPELLED[source].split()
    assert spans(tags) == [(0, 2, "A"), (2, 3, "A"), (3, 4, "B"), (5, 8, "A-B")]
    for scheme in SPELLED:
        assert convert(tags, scheme) == SPELLED[scheme].split()


def test_conversion_keeps_the_spans_of_every_short_sequence():
    labels = [None, "O", "B", "I", "B-A", "I-A", "L-A", "U-A"]
    for tags in itertools.product(labels, repeat=4):
        for scheme in SCHEMES.keys() - {"IO"}:
            assert spans(convert(tags, scheme)) == spans(tags)


def test_a_sentence_that_never_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("ccm.data.formats.conll._MOST_LINES", 3)
    (tmp_path / "d.conll").write_text("a\nb\nc\n\n" + "d\n" * 9)
    sentences = read(tmp_path / "d.conll", columns="word")
    assert next(sentences)["n"] == 3
    with pytest.raises(LimitError, match="conll:5: this sentence has over 3 lines"):
        next(sentences)


@pytest.mark.parametrize("comment", ["# sent_id=a1", "#sent_id = a1", "# sent_id =a1\t"])
def test_sent_id_however_it_is_spaced(save, comment):
    assert next(read(save(f"{comment}\nHi O\n"), "word,tag"))["id"] == "a1"
    assert (
        next(read(save(UNIVERSAL.replace("# sent_id = first", comment), "a.conllu")))["id"] == "a1"
    )


@pytest.mark.parametrize("header", ["word tag", "WORD\tTag", "token label", "# note\nword tag\n"])
def test_a_header_is_no_token(save, header):
    [record] = records(save(f"{header}\nword O\n"), "word,tag")
    assert record.data == {"n": 1, "word": ["word"], "tag": ["O"]}
    assert write(record, {"new": ["X"]}).split()[-4:] == ["new", "word", "O", "X"]


def test_a_header_names_and_orders_the_columns(save):
    path = save("tag pos word\nO UH Hi\n")
    assert list(read(path, "word,tag")) == [{"n": 1, "word": ["Hi"], "tag": ["O"]}]
    assert list(read(path)) == [{"n": 1, "word": ["Hi"], "pos": ["UH"], "tag": ["O"]}]
    assert next(read(save("word\nHi\n"), "word"))["word"] == ["word", "Hi"]
    assert next(read(save("word NN\nHi UH\n"), "word,_"))["word"] == ["word", "Hi"]


def test_commas_are_named_as_the_cause(save):
    with pytest.raises(DataError, match="--reader csv"):
        list(read(save("Mira,B-PER\n"), "word,tag"))


@pytest.mark.parametrize("name", ["a.conllup", "a.conllu", "a.tsv", "a.txt"])
def test_conllu_plus(save, name):
    text = "# global.columns = ID FORM HEAD MY:NE\n# sent_id = s\n1-2|a|_|_\n1|_|2|B\n2|b|0|_\n"
    [record] = records(save(text.replace("|", "\t"), name))
    assert record.data == {
        "id": "s",
        "n": 2,
        "form": ["_", "b"],
        "head": [2, 0],
        "my_ne": ["B", None],
    }
    assert write(record, {"tag": ["O", "O"]}).startswith(
        "# global.columns = ID FORM HEAD MY:NE TAG\n"
    )
    [found] = read(save("# global.columns = FORM NE\n#\tO\n1-2\tO\n", name), rename={"ne": "tag"})
    assert found == {"n": 2, "form": ["#", "1-2"], "tag": ["O", "O"]}


ONTONOTES = """\
#begin document (a/b); part 000
a/b  0  0  Mira  NNP  (TOP(NP*  -  -  -  Ada  (PER*  (ARG0*  (1|(2)
a/b  0  1  Voss  NNP         *)  -  -  -  Ada      *)      *)  1)
a/b  0  2  left  VBD      (VP*  -  -  -  Ada       *    (V*)  -
a/b  0  3  Oslo  NNP        *))  -  -  -  Ada   (GPE) (ARG1*)  (3)

#end document
"""


def test_conll_2012(save):
    [record] = records(save(ONTONOTES, "a.v4_gold_conll"))
    assert record.data["word"] == ["Mira", "Voss", "left", "Oslo"]
    assert record.data["tag"] == ["B-PER", "I-PER", "O", "B-GPE"]
    assert record.data["mentions"] == [[0, 0, 2], [0, 1, 1], [3, 3, 3]]
    assert write(record, {"tag": record.data["tag"]}).split() == ONTONOTES.split()


def test_brackets_in_any_column_file(save):
    path = save("a (X(Y*\nb *)\nc *)\n\nd *\n")
    for columns in ("word,tag", "word,tag:brackets", "word,tag:BIO"):
        assert [each["tag"] for each in read(path, columns)] == [["B-X", "I-X", "I-X"], ["O"]]
    assert next(read(path, "word,tag:str"))["tag"] == ["(X(Y*", "*)", "*)"]
    assert next(read(save("( (\n) )\n"), "word,tag"))["tag"] == ["(", ")"]
    for text, message in [
        ("a (X*\n", "`.X` is not closed"),
        ("a *\nb *)\n", "token 2 .* not open"),
    ]:
        with pytest.raises(DataError, match=f":1: .*{message}"):
            list(read(save(text), "word,tag"))


def test_document_starts_get_the_added_column_as_conlleval_needs(save):
    text = "".join(
        write(each, {"guess": ["O", "O"]}) for each in records(save(COLUMNS), "word,_,_")
    )
    assert {len(line.split()) for line in text.splitlines()} == {0, 4}
    assert text.count("-DOCSTART- -X- O O\n") == 2


def test_a_renamed_column_is_written_back_in_place(save):
    path = save("Ada B\n")
    [record] = records_of(path, Reading("form,ner", names=Names({"ner": "tag", "n": "size"})))
    assert record.data == {"size": 1, "form": ["Ada"], "tag": ["B"]}
    assert write(record, {"tag": ["O"]}) == "Ada O\n"
