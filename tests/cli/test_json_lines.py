import json
import math

import numpy as np
import pytest

from ccm.cli.json_lines import json_line


@pytest.mark.parametrize(
    ("value", "line"),
    [
        ({"a": [1, 2.0, None, True], "b": {}}, '{"a": [1, 2.0, null, true], "b": {}}'),
        ([None, -math.inf, {"a": (math.inf, math.nan)}], '[null, "-inf", {"a": ["inf", "nan"]}]'),
        ([(1, "a,b:c"), None], '[[1, "a,b:c"], null]'),
        ({1: 10**30}, '{"1": 1' + "0" * 30 + "}"),
        ([np.float64(0.5), np.str_("a")], '[0.5, "a"]'),
        ("Zoë", '"Zoë"'),
        ("\x1b\n\x7f", r'"\u001b\n\u007f"'),
        ("\x9b\u202e", r'"\u009b\u202e"'),
        (["\ud800", math.inf], r'["\ud800", "inf"]'),
    ],
)
def test_a_line_is_strict_json_that_cannot_steer_a_terminal(value, line):
    assert json_line(value) == line.encode() + b"\n"


def test_floats_read_back_exactly():
    numbers = np.frombuffer(np.random.default_rng(0).bytes(80_000))
    numbers = numbers[np.isfinite(numbers)].tolist()
    assert json.loads(json_line(numbers)) == numbers
