"""Responses in the forms that OpenAI documents, with made-up probabilities."""

import json
import math
import subprocess
import sys
from types import SimpleNamespace

import pytest

import ccm
from ccm.llm import from_logprobs, from_votes

SCHEMA = {
    "properties": {
        "note": {"type": "string"},
        "topic": {"enum": ["billing", "bug", "café"]},
        "refund": {"type": "boolean"},
        "tags": {"type": "array", "items": {"enum": ["vip", "angry", "spam"]}},
        "agent": {"type": ["object", "null"], "properties": {"level": {"enum": [1, 10]}}},
    }
}


@pytest.fixture(scope="module")
def model():
    return ccm.from_schema(SCHEMA, rules="constraint: refund -> topic == billing")


def listed(token, probability):
    raw = token if isinstance(token, bytes) else token.encode()
    text = raw.decode(errors="backslashreplace")
    return {"token": text, "bytes": list(raw), "logprob": math.log(probability)}


def content(*steps):
    """Each step is a sure token, or the probabilities of several, of which the first is chosen."""
    tables = [step if isinstance(step, dict) else {step: 1.0} for step in steps]
    tops = [[listed(*pair) for pair in table.items()] for table in tables]
    return [top[0] | {"top_logprobs": top} for top in tops]


def chat(*steps):
    return {"choices": [{"index": 0, "logprobs": {"content": content(*steps), "refusal": None}}]}


def shares(scores):
    return pytest.approx({k: math.exp(score) for k, score in scores.items()}, abs=1e-8)


def test_every_form_of_response_gives_the_same_scores():
    table = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Not": 0.1}
    legacy = {
        "tokens": ["Yes"],
        "token_logprobs": [math.log(0.5)],
        "top_logprobs": [{token: math.log(p) for token, p in table.items()}],
    }
    message = {"type": "message", "content": [{"type": "output_text", "logprobs": content(table)}]}
    responses = {"error": None, "output": [{"type": "reasoning"}, message]}
    for form in chat(table), chat(table)["choices"][0], responses:
        as_object = json.loads(json.dumps(form), object_hook=lambda d: SimpleNamespace(**d))
        for response in form, as_object, {"choices": [{"logprobs": legacy}]}:
            scores = from_logprobs(response, {True: "yes", False: "no", None: "maybe"})
            assert scores == pytest.approx({True: math.log(0.6), False: math.log(0.2), None: -20})


def test_options_of_several_tokens_share_what_the_response_does_not_tell_apart():
    steps = {"ref": 0.6, "reset": 0.2}, {"und": 0.5, "use": 0.5}, {" request": 0.7, ".": 0.3}
    options = ["refund", "refund request", "refuse", "reset password", "reset pin"]
    expected = dict(zip(options, [0.09, 0.21, 0.3, 0.1, 0.1]))
    assert expected == shares(from_logprobs(chat(*steps), options))


def test_an_option_is_a_whole_word_or_number():
    assert shares(from_logprobs(chat({"1": 0.9, "2": 0.1}, {"0": 0.5, ".": 0.4}), [1, 2, 10])) == {
        1: 0.36,
        2: 0.1,
        10: 0.45,
    }
    reply = chat({"not": 0.5, "no": 0.3, "none": 0.1}, "hing")
    assert shares(from_logprobs(reply, ["no", "none"])) == {"no": 0.3, "none": 0.1}


def test_blanks_and_parts_of_characters_are_read_through():
    reply = chat("\n", "**", {b"\xe6\x98": 0.7, "否": 0.2}, b"\xaf", "。")
    assert shares(from_logprobs(reply, ["是", "否"])) == {"是": 0.7, "否": 0.2}


def test_the_floor_bounds_the_mark_for_a_very_unlikely_token():
    response = chat({"a": 0.9, "b": 0.1})
    response["choices"][0]["logprobs"]["content"][0]["top_logprobs"][1]["logprob"] = -9999.0
    scores = from_logprobs(response, ["a", "b", "c"], floor=-7)
    assert scores == pytest.approx({"a": math.log(0.9), "b": -7, "c": -7})


def test_a_json_reply_becomes_the_data_of_its_schema(model):
    response = chat(
        *('```json\n{"note":"é \\"topic\\": bug",', '"topic'),
        {'":"bug': 0.5, '":"b': 0.1, '":"billing': 0.3, '": "caf': 0.05, 's":"bug': 0.05},
        *('",\n "refund":', {" true": 0.99, " false": 0.01}, ',"tags":["'),
        *({"vip": 0.8, "ang": 0.1}, '"],"agent":', {'{"': 0.75, "null": 0.25}, 'level":'),
        *({"10": 0.6, "1": 0.4}, "}}\n```"),
    )
    data = from_logprobs(response, model)
    assert data["note"] == 'é "topic": bug'
    for name, expected in {
        "topic_score": [0.35, 0.55, 0.05],
        "refund_score": [0.01, 0.99],
        "agent_score": [0.25, 0.75],
        "agent_level_score": [0.4, 0.6, 0],
    }.items():
        assert dict(enumerate(expected)) == shares(dict(enumerate(data[name])))
    assert [math.exp(inside) for _, inside in data["tags_score"]] == pytest.approx(
        [0.8, 0.1, 0], abs=1e-8
    )
    assert model.answer(model.solve(data), data) == {
        "note": 'é "topic": bug',
        "topic": "billing",
        "refund": True,
        "tags": ["vip"],
        "agent": {"level": 10},
    }


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ("yes", "dictionary or an object"),
        ({"error": {"message": "slow down"}}, "is an error: slow down"),
        ({"choices": []}, "no choice 0"),
        ({"choices": [{"logprobs": None}]}, "logprobs=True"),
        ({"choices": [{"message": {"refusal": "I cannot"}}]}, "refusal"),
        ({"choices": [{"logprobs": {"content": [{"token": "a"}]}}]}, "not in OpenAI's form"),
        ({"choices": 3}, "not in OpenAI's form"),
        (chat("Perhaps"), "none of the options"),
    ],
)
def test_a_faulty_response_is_named(response, message):
    with pytest.raises(ccm.DataError, match=message):
        from_logprobs(response, ["yes", "no"])


def test_a_faulty_json_reply_is_named(model):
    for reply, message in {'{"topic": "b': "cut short", "bug": "no JSON", "{}": "none of"}.items():
        with pytest.raises(ccm.DataError, match=message):
            from_logprobs(chat(reply), model)


def test_votes_are_smoothed_shares():
    answers = ["Yes.", " yes, it is", True, "**No**", "nothing", None, 1]
    options = {True: "yes", False: "no", "unsure": "no idea"}
    assert shares(from_votes(answers, options)) == {
        True: 3.5 / 5.5,
        False: 1.5 / 5.5,
        "unsure": 0.5 / 5.5,
    }
    assert from_votes(["no idea"], options, smoothing=0) == {
        True: -math.inf,
        False: -math.inf,
        "unsure": 0,
    }
    for answers, message in ([], "no answers"), ("yes", "a list"), (["eh"], "no answer gives"):
        with pytest.raises(ccm.DataError, match=message):
            from_votes(answers, options)


def test_votes_on_objects_are_counted_field_by_field(model):
    answers = [
        {"note": "a", "topic": "bug", "refund": True, "tags": ["vip", "vip"], "agent": None},
        'Here: {"note": "b", "topic": "bug", "refund": true, "tags": ["vip", "spam"]}',
        {"note": "b", "topic": "billing", "refund": True, "tags": [], "agent": None},
        {"topic": "unheard of", "refund": 0},
        '{"topic": "bi',
    ]
    data = from_votes(answers, model)
    assert data["topic_score"] == pytest.approx([math.log(n / 4.5) for n in (1.5, 2.5, 0.5)])
    expected = {"note": "b", "topic": "billing", "refund": True, "tags": ["vip"], "agent": None}
    assert model.answer(model.solve(data), data) == expected


def test_neither_needs_torch():
    code = (
        "import sys; sys.modules['torch'] = None; import ccm.llm\n"
        "assert ccm.llm.from_votes(['a'], ['a']) == {'a': 0}\n"
        "try: ccm.llm.OptionScorer\n"
        "except ccm.ModelError as error: print(error)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "needs torch: pip install 'ccm-lang[llm]'" in done.stdout
