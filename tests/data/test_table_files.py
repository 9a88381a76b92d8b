"""CSV, TSV and Parquet through `ccm.read`, which does not know the model."""

import gzip
import io
import json
import math
import random

import pyarrow
import pyarrow.parquet
import pytest

from ccm import CCMWarning, DataError, read
from ccm.data.files import records
from ccm.data.formats import delimited

CLEAN = "id,size,weight,keep\n007,3,0.5,true\n8,-2,1.25,false\n"
ROWS = [
    {"id": "007", "size": 3, "weight": 0.5, "keep": True},
    {"id": "8", "size": -2, "weight": 1.25, "keep": False},
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
    "stray separators": CLEAN.replace("\n", ",,\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Weights;;;\nExported:;today;;\n;;;\n" + SEMICOLONS,
    "title with no gap": "Weights, as of May\n" + CLEAN,
    "comments": "# by a script\n" + CLEAN + "# end\n",
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("id", "ID").replace("true", "TRUE"),
    "pandas index": ",id,size,weight,keep\n0,007,3,0.5,True\n1,8,-2,1.25,False\n",
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "joined": CLEAN.replace("true\n", "true\nid,size,weight,keep\n"),
}
WORDS = ["007", "NA", "null", '"', "1,5", "#", "[", "=A1", "'=A1", "-", "word"]


@pytest.fixture
def save(tmp_path):
    def save(content, name="a.csv"):
        path = tmp_path / name
        if isinstance(content, dict):
            pyarrow.parquet.write_table(pyarrow.table(content), path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_a_spreadsheet_saves_it(save, form):
    assert repr(list(read(save(SAVED[form])))) == repr(ROWS)
    assert list(read(save(gzip.compress(SAVED[form].encode()), "a.TSV.gz"))) == ROWS
    assert list(read(io.StringIO(SAVED[form], newline=None), reader="csv")) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "-3"], [1, None, -3]),
        (["1", "01"], ["1", "01"]),
        (["+31", "12"], ["+31", "12"]),
        (["1" * 20, "2"], ["1" * 20, "2"]),
        (["1", "NA"], ["1", "NA"]),
        (["-inf", "1E-3", "−2"], [-math.inf, 0.001, -2]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1,234"], [1.234]),
        (['"[1, 2]"', "\"['a', None]\"", '"{""k"": 1}"'], [[1, 2], ["a", None], {"k": 1}]),
        (["[CLS]"], ["[CLS]"]),
        (["['a' 'b']"], ["['a' 'b']"]),
    ],
)
def test_the_cells_of_a_column_have_one_type(save, cells, values):
    text = "k;x\n" + "".join(f"a;{cell}\n" for cell in cells)
    assert [row.get("x") for row in read(save(text))] == values


def test_titles_give_entries_and_types(save):
    [row] = read(save('emit[PER],emit.O,"s[a, b]",code:str,size:real\n1,2,3,4,NA\n'))
    assert row == {"emit": {"PER": 1, "O": 2}, "s": {"a": {"b": 3}}, "code": "4"}
    renamed = read(save("P Per,Other.O\n1,2\n"), rename={"p per": "emit[PER]", "other": "emit"})
    assert list(renamed) == [{"emit": {"PER": 1, "O": 2}}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\nx;1.234\n", ":2: `b` holds `1.234`, which may be 1.234 or 1234"),
        ('a,b\nx,"1,234"\n', "may be 1.234 or 1234"),
        ("a,b\nx,1,5\ny,2,5\n", ':2: this row has 3 cells, and the header has 2; .* "," needs'),
        ('a,b\n"x,1\ny,2\n', ":2: a quote in this row is not closed"),
        ('word,tag\n",O\nhi,O\n",O\n', ":2: a quote here takes in the next lines"),
        ("a,a\n1,2\n", ":1: two keys or columns are called `a`"),
        ("Mira,B-PER\nsang,O\n", ":1: this row is no header"),
        ("a,b\né,1\n".encode("latin-1"), ":2: .*--encoding"),
        (b"PK\x03\x04\x14\0", "save the sheet as CSV"),
        (b"PAR1 and no more", "no sound Parquet file"),
    ],
)
def test_a_message_names_the_cause(save, text, message):
    with pytest.raises(DataError, match=message):
        list(read(save(text)))


def test_a_bad_row_spoils_only_itself(save):
    found = list(records(save('a,b:int\n"x\ny",1\nx,one\nx,2,3\nx,4\n')))
    assert [(each.line, each.data is None) for each in found] == [
        (2, False),
        (4, True),
        (5, True),
        (6, False),
    ]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("word,tag\nMira,B\nsang,O\n\nHi,O\n", None),
        ("Word;TAG\nMira;B\nsang;O\n;\nHi;O\n", None),
        ("id,word,tag\n1,Mira,B\n2,sang,O\n1,Hi,O\n", None),
        ("word,tag\n-DOCSTART-,O\nMira,B\nsang,O\n-DOCSTART-,O\nHi,O\n", None),
        ("word,tag\nMira sang,B O\nHi,O\n", None),
        ("word,tag\n\"['Mira', 'sang']\",\"['B', 'O']\"\n['Hi'],['O']\n", None),
        ("sentence,word,tag\n4,Mira,B\n\n4,sang,O\n5,Hi,O\n", [4, 5]),
        ("id,word,tag\n04,Mira,B\n04,sang,O\n5,Hi,O\n", ["04", "5"]),
        ("Sentence #,Word,Tag\nS 1,Mira,B\n,sang,O\nS 2,Hi,O\n", ["S 1", "S 2"]),
        ("doc_id,sent_id,word,tag\na,1,Mira,B\na,1,sang,O\nb,1,Hi,O\n", ["a/1", "b/1"]),
        ("word\ttag\n# sent_id=a\nMira\tB\nsang\tO\n# sent_id = b\nHi\tO\n", ["a", "b"]),
    ],
)
def test_a_row_for_each_token(save, text, ids):
    found = list(read(save(text)))
    assert [(s["word"], s["tag"]) for s in found] == [
        (["Mira", "sang"], ["B", "O"]),
        (["Hi"], ["O"]),
    ]
    assert [s.get("id") for s in found] == (ids or [None, None])


@pytest.mark.parametrize("header", ["", "word,tag\n", "Token,Label\n", "Corpus\n\nword,tag\n"])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_columns_name_a_file_with_or_without_a_header(save, header, name):
    text = (header + "Mira,I-PER\nsang,O\n").replace(",", "\t" if name == "a.tsv" else ",")
    expected = {"n": 2, "word": ["Mira", "sang"], "tag": ["B-PER", "O"]}
    assert list(read(save(text, name), "word,tag:BIO")) == [expected]


@pytest.mark.parametrize("words", [WORDS, *([word] for word in WORDS[:-1])])
def test_tokens_are_not_damaged(save, words):
    columns = {"word": words, "tag": ["O"] * len(words)}
    bare = "word\ttag\n" + "".join(f"{word}\tO\n" for word in words)
    for content in (delimited.encoded(columns, ","), delimited.encoded(columns, "\t"), columns):
        assert [each["word"] for each in read(save(content))] == [words]
    if words != ["'=A1"]:  # Alone, it is how `=A1` is written.
        assert [each["word"] for each in read(save(bare, "a.tsv"))] == [words]


def test_formulas_are_written_as_text():
    cells = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", " =A1", "\t=A1", "-", "-5", -5, "a\r=A1"]
    assert delimited.encoded({"=x": cells}, ",").decode().split("\n")[:-1] == [
        *["'=x", "'=1+1", "'@SUM(A1)", "'-2+3", "'+cmd", "' =A1", "'\t=A1"],
        *["-", "-5", "-5", '"a\r=A1"'],
    ]


def test_columns_replace_the_titles_of_numbers(save):
    assert list(read(save("x,y\na,2\n"), "p,q", reader="instances")) == [{"p": "a", "q": 2}]


def test_what_a_row_is_can_be_said(save):
    path = save("word,size\na,1\nb,2\n")
    assert list(read(path, reader="instances")) == [
        {"word": "a", "size": 1},
        {"word": "b", "size": 2},
    ]
    assert list(read(save("x\n1\n2\n"), reader="tokens")) == [{"n": 2, "x": [1, 2]}]


@pytest.mark.parametrize("footer", ["Total,1,2,", "Source: a survey"])
def test_a_footer_draws_a_warning(save, footer):
    with pytest.warns(CCMWarning, match="line 4 is read as data"):
        list(read(save(CLEAN + footer)))


def test_doubtful_sentence_ends_draw_a_warning(save):
    path = save("utt,word\n" + "".join(f"{k // 3},a\n" for k in range(1200)))
    with pytest.warns(CCMWarning, match="one sentence"):
        assert len(list(read(path))) == 1
    assert len(list(read(path, rename={"utt": "sentence"}))) == 400
    with pytest.warns(CCMWarning, match="lie apart"):
        assert len(list(read(save("sentence,word\n1,a\n2,b\n1,c\n")))) == 3


@pytest.mark.parametrize("name", ["a.parquet", "a.data"])
def test_parquet(save, name):
    rows = {"id": ["007", "8"], "word": [["a", "b"], ["c"]], "s": [{"k": 0.5}, None]}
    expected = [{"id": "007", "word": ["a", "b"], "s": {"k": 0.5}}, {"id": "8", "word": ["c"]}]
    assert list(read(save(rows, name))) == expected
    assert list(read(io.BytesIO(save(rows, name).read_bytes()))) == expected
    tokens = {"sentence": [1, 1, 2], "word": ["a", "b", "c"], "head": [2, 0, None]}
    assert list(read(save(tokens, name))) == [
        {"id": 1, "n": 2, "word": ["a", "b"], "head": [2, 0]},
        {"id": 2, "n": 1, "word": ["c"]},
    ]
    with pytest.warns(CCMWarning, match="`encoding` does not apply"):
        list(read(save(rows, name), encoding="latin-1"))


def test_parquet_from_datasets_has_its_label_names(tmp_path):
    features = {"ner_tags": {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table(
        {"tokens": [["a", "b", "c"]], "ner_tags": [[1, 0, -1]]}, metadata=metadata
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    [found] = read(tmp_path / "a.parquet", rename={"tokens": "word", "ner_tags": "tag"})
    assert found == {"word": ["a", "b", "c"], "tag": ["B-PER", "O", None]}


@pytest.mark.filterwarnings("ignore::ccm.CCMWarning")
def test_damaged_tables_give_nothing_but_data_errors(save):
    rng = random.Random(0)
    samples = [*SAVED.values(), "sentence,word,tag,e[a],e.b\n1,a,O,1,2\n1,b,O,[1],2\n2,c,O,,\n"]
    for _ in range(500):
        damaged = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(damaged))
            damaged[start : start + rng.randint(0, 9)] = [rng.choice(b'\0\n\r\t ,;"[]:.#1\xff')]
        try:
            list(read(io.BytesIO(damaged), rng.choice([None, "a,b,..."]), reader="csv"))
        except DataError as error:
            assert error.path == "<stream>"
