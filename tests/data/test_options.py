"""The checks of options."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import pytest

from ccm import DataError
from ccm.data.options import Count, Flag, Options, Positive, Share, require_whole


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    epochs: Count = 3
    rate: Positive | None = None
    gamma: Share = 0.5
    shuffle: Flag = True
    metric: Literal["overlap", "cosine"] = "overlap"
    note: object = None


def test_values_come_back_as_plain_types():
    given = {"epochs": np.int64(2), "rate": 1, "gamma": np.float32(1), "note": [1]}
    found = asdict(Settings.read("it", given))
    assert list(found.values()) == [2, 1.0, 1.0, True, "overlap", [1]]
    assert list(map(type, found.values())) == [int, float, float, bool, str, list]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epoch": 1}, "it has no option `epoch`; did you mean `epochs`"),
        ({"self": 1}, "its options are epochs, rate, gamma"),
        ({"epochs": 0}, "`epochs` must be a whole number from 1 up, not 0"),
        ({"epochs": 2.0}, "not 2.0"),
        ({"epochs": True}, "not True"),
        ({"epochs": None}, "not null"),
        ({"rate": 0}, "`rate` must be a finite number above 0"),
        ({"rate": math.nan}, "not nan"),
        ({"rate": 10**400}, "finite"),
        ({"gamma": 1.5}, "`gamma` must be a number from 0 to 1"),
        ({"shuffle": 1}, "`shuffle` must be true or false, not 1"),
        ({"metric": "cosin"}, "one of overlap, cosine, not 'cosin'; did you mean `cosine`"),
        ({"metric": ["cosine"]}, "not a list of 1$"),
    ],
)
def test_a_faulty_option_is_named(given, message):
    with pytest.raises(DataError, match=message):
        Settings.read("it", given)


def test_a_whole_number_between_bounds():
    assert [require_whole("seed", each, 0, 5) for each in (0, 5)] == [0, 5]
    with pytest.raises(DataError, match="`seed` must be a whole number from 0 to 5, not 6"):
        require_whole("seed", 6, 0, 5)
