import gzip
import io
import json
import math
import random
import sys

import pytest

from ccm.data.files import Reading, read, read_object, records
from ccm.errors import CCMWarning, DataError, LimitError
from ccm.limits import Limits

INSTANCES = [{"id": 1, "word": ["Zoë", "ran"]}, {"id": 2, "s": {"a": [0.5, -math.inf]}}]
LINES = "".join(json.dumps(instance, ensure_ascii=False) + "\n" for instance in INSTANCES)
SPELLINGS = {
    "lines": LINES,
    "windows": "\ufeff" + LINES.replace("\n", "\r\n"),
    "blank lines": "\n \n" + LINES.replace("\n", "\n\t\n"),
    "no final newline": LINES.rstrip(),
    "list": json.dumps(INSTANCES),
    "pretty list": json.dumps(INSTANCES, indent=2),
    "item a line": "[\n" + ",\n".join(LINES.splitlines()) + "\n]\n",
    "pretty objects": "\n".join(json.dumps(instance, indent=2) for instance in INSTANCES),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.jsonl"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        stream = io.BufferedReader(io.BytesIO(content))
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
        return "-"

    return pipe


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_alike_under_every_name(save, pipe, spelling):
    content = SPELLINGS[spelling].encode()
    for name in ["a.json", "a.jsonl", "my data.JSONL", "a.txt"]:
        assert list(read(save(content, name))) == INSTANCES
        assert list(read(save(gzip.compress(content), name + ".GZ"))) == INSTANCES
    assert list(read(pipe(content))) == INSTANCES
    assert list(read(pipe(gzip.compress(content)))) == INSTANCES
    assert not sys.stdin.closed


def test_standard_input_takes_conll(pipe):
    assert list(read(pipe(b"Hi O\n"), "word,tag")) == [{"n": 1, "word": ["Hi"], "tag": ["O"]}]
    [sentence] = read(pipe(b"# text = Hi\n1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n"))
    assert sentence["head"] == [0]


def test_json_lines_stream(pipe):
    instances = read(pipe(LINES.encode() * 10_000))
    assert next(instances) == INSTANCES[0]
    assert sys.stdin.buffer.tell() < 100_000
    instances.close()
    assert not sys.stdin.closed


BAD_LINES = {
    "cut": (b'{"a": 1,', "ends too early"),
    "brace": (b"{", "ends too early"),
    "open string": (b'{"a": "b', "string is not closed"),
    "list": (b"[1, 2]", "this is a list"),
    "number": (b"7", "this is a number"),
    "python": (b"{'a': 1}", "straight double quotes"),
    "none": (b'{"a": None}', "write `null`"),
    "repeat": (b'{"a": {"b": 1, "b": 2}}', 'key "b" is twice'),
    "deep": (b'{"a": ' + b"[" * 200_000, "nested too deeply"),
    "digits": (b'{"a": ' + b"1" * 5000 + b"}", "too many digits"),
    "latin-1": (b'{"a": "\xe9"}', "--encoding"),
}


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("fault", BAD_LINES)
def test_a_bad_line_spoils_only_itself(save, pipe, fault, position):
    bad, message = BAD_LINES[fault]
    lines = LINES.encode().splitlines()
    lines.insert(position, bad)
    content = b"\n".join(lines) + b"\n"
    for path in (save(content), pipe(content)):
        found = list(records(path))
        assert [record.line for record in found] == [1, 2, 3]
        error = found.pop(position).error
        assert message in error.message
        assert (error.path, error.line) == (found[0].path, position + 1)
        assert [record.data for record in found] == INSTANCES


def test_read_raises_at_the_first_bad_line(save):
    with pytest.raises(DataError, match=r"data\.jsonl:3:7: not valid JSON"):
        list(read(save(LINES + '{"a": x}\n')))


def test_items_of_a_list_know_their_lines(save):
    found = list(records(save('[\n {"a": 1},\n\n 3,\n {"a": 1, "a": 2},\n {}\n {}]', "a.json")))
    assert [(r.line, r.data) for r in found] == [
        (2, {"a": 1}),
        (4, None),
        (5, None),
        (6, {}),
        (7, None),
    ]
    assert "expecting ','" in found[-1].error.message


def test_a_truncated_gzip_keeps_what_came_before(save):
    packed = gzip.compress("".join(f'{{"id": {i}}}\n' for i in range(20_000)).encode())
    *good, last = records(save(packed[: len(packed) // 2], "a.jsonl.gz"))
    assert len(good) > 1000
    assert [record.data["id"] for record in good] == list(range(len(good)))
    assert "cut short" in last.error.message


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(LINES.encode(encoding))
    with pytest.raises(DataError, match=r":1: .*--encoding"):
        list(read(path))
    assert list(read(path, encoding=encoding)) == INSTANCES


def test_faults_of_a_whole_file_are_raised(save, tmp_path):
    for arguments, message in [
        ((tmp_path / "missing.json",), r"missing\.json: cannot read the file"),
        ((tmp_path,), "cannot read the file"),
        ((save(b"\x1f\x8bnot really gzip", "a.json.gz"),), "damaged"),
        ((save("Hi O\n", "a.conll"),), "name its columns"),
        ((save(LINES), Reading(encoding="klingon")), "not a known text encoding"),
    ]:
        with pytest.raises(DataError, match=message):
            list(records(*arguments))


@pytest.mark.parametrize("content", ["", "\n\n", "[]"])
def test_a_file_may_hold_no_instance(save, content):
    assert list(read(save(content))) == []


def test_read_object(save):
    assert read_object(save('\ufeff{\r\n"k": -Infinity}')) == {"k": -math.inf}
    for content, message in [("[{}]", "found a list"), (LINES, ":2:1: "), ("", "ends too early")]:
        with pytest.raises(DataError, match=message):
            read_object(save(content))


def test_damaged_files_give_nothing_but_data_errors(save):
    rng = random.Random(0)
    samples = [(text.encode(), "a.json", None) for text in SPELLINGS.values()]
    samples += [
        (gzip.compress(LINES.encode(), mtime=0), "a.gz", None),
        (b"# c\nA 1 B-X\nb 2 I-X\n\n-DOCSTART-\nc 3 O\n", "a", "word,k:int,tag:bilou"),
        (b"1-2\tab\n1\ta\ta\tX\t_\t_\t0\troot\t_\t_\n\n", "a.conllu", None),
    ]
    for _ in range(1500):
        content, name, columns = rng.choice(samples)
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(damaged))
            damaged[start : start + rng.randint(0, 4)] = [rng.choice(b'\0\n\t {}[]",#_1\xff')]
        try:
            found = list(records(save(bytes(damaged), name), Reading(columns)))
        except DataError as error:
            assert error.path.endswith(name)
        else:
            assert all((record.data is None) != (record.error is None) for record in found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_only_the_first_byte_order_mark_is_one(save, encoding):
    path = save("\ufeffa O\n\n\ufeffb O\n", "joined.conll")
    assert [each["word"] for each in read(path, "word,_", encoding)] == [["a"], ["\ufeffb"]]
    with pytest.raises(DataError, match=r":2:1: .*remove the byte order mark"):
        list(read(save("\ufeff{}\n\ufeff{}\n"), encoding=encoding))


def test_open_streams_are_read_and_left_open(save):
    with save(LINES).open() as text, save(LINES).open("rb") as binary:
        for stream in (text, binary, io.StringIO(LINES), io.BytesIO(gzip.compress(LINES.encode()))):
            assert list(read(stream)) == INSTANCES
            assert not stream.closed


def test_streams_that_cannot_be_read(save, monkeypatch):
    with save(LINES).open() as closed:
        pass
    monkeypatch.setattr(sys, "stdin", None)
    with save(LINES).open("ab") as output:
        for source, message in [
            (closed, "it is closed"),
            ("-", "<stdin>: .* it is closed"),
            (output, "not open for reading"),
            (INSTANCES, "a path or an open file, not a list"),
        ]:
            with pytest.raises(DataError, match=message):
                list(read(source))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"a": 1' + " " * 99 + "}"),
        ("a.json", '{\n"a": 1' + "\n" * 99 + "}"),
        ("a.csv", "a\n1" + "\n" * 99),
    ],
)
def test_the_limit_on_a_line_can_be_changed(save, name, content):
    with pytest.raises(LimitError, match="max_line = 50"):
        list(read(save(content, name), limits=Limits(max_line=50)))
    assert list(read(save(content, name), limits=Limits(max_line=10**30))) == [{"a": 1}]


def test_rename(save):
    path = save('{"tokens": ["a"], "word": 1, "x": 2}\n')
    assert list(read(path, rename={"tokens": "word", "word": "_"})) == [{"word": ["a"], "x": 2}]
    with pytest.raises(DataError, match=":1: two keys or columns are called `word`"):
        list(read(path, rename={"tokens": "word"}))
    with pytest.raises(DataError, match="takes a dict"):
        read(path, rename="tokens=word")
    with pytest.raises(DataError, match="did you mean `conllu`"):
        read(path, reader="conll-u")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "word,tag"}, "`columns` does not apply"),
        ({"rename": {"wrd": "x"}}, "no `wrd` to rename; did you mean `word`"),
        ({"rename": {"tokens": "word"}}, "the data's name goes first"),
    ],
)
def test_an_option_that_does_not_apply_draws_a_warning(save, options, message):
    with pytest.warns(CCMWarning, match=message):
        assert list(read(save(LINES), **options)) == INSTANCES


SCALARS = [
    *["0", "-0", "-0.0", "1E5", "1e400", "1e-400", "-Infinity", "true", "null", "1" + "0" * 30],
    *["-9223372036854775809", "5e-324", "0.1000000000000000055511151231257827"],
    *['"a:b"', r'"\u003a"', r'"\u003A"', r'"\\u003a"', r'"\ud800"', r'"\ud83d\ude00"', '"é{"'],
]
KEYS = ['"a"', r'"\u0061"', '"b"', '"c"', '":"', r'"\u003a"', r'"\""', '"é"', r'"\u00e9"']


def random_object(rng, depth):
    def value():
        if depth and rng.random() < 0.3:
            return rng.choice(["{}", "[{}, 1]"]).format(random_object(rng, depth - 1))
        return rng.choice([*SCALARS, *[repr(rng.gauss() * 10 ** rng.randint(-30, 30))] * 9])

    return (
        "{"
        + ", ".join(f"{key} : {value()}" for key in rng.choices(KEYS, k=rng.randint(0, 3)))
        + "}"
    )


def test_lines_read_as_the_standard_library_reads_them_and_no_key_repeats(save):
    def without_repeats(pairs):
        if len(dict(pairs)) < len(pairs):
            raise KeyError
        return dict(pairs)

    rng = random.Random(0)
    lines = [random_object(rng, 2) for _ in range(5000)]
    repeats = 0
    for line, record in zip(lines, records(save("\n".join(lines))), strict=True):
        try:
            expected = json.loads(line, object_pairs_hook=without_repeats)
        except KeyError:
            repeats += 1
            assert "is twice in one object" in record.error.message, line
        else:
            assert repr(record.data) == repr(expected)
    assert 500 < repeats < 2500
