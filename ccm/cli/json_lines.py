"""Values as lines of strict JSON in UTF-8, in which an infinity is the string "inf" or "-inf"."""

from __future__ import annotations

import json
import math
from typing import Any

import msgspec

from ccm.cli.terminal import CONTROLS

_DELETE = 0x7F
"""The one control character of ASCII that JSON leaves unescaped."""

_GENERAL = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_encode, _decode, _format = msgspec.json.encode, msgspec.json.decode, msgspec.json.format


def json_line(value: Any) -> bytes:
    """The value and a line break. Characters that could steer a terminal are escaped."""
    try:
        line = _format(_encode(value), indent=0)
        # msgspec writes an infinity as null, so a line with a null must read back unchanged.
        is_faithful = line.find(b"null") < 0 or _decode(line) == value
    except (TypeError, UnicodeError):  # A NumPy scalar, or a lone surrogate.
        is_faithful = False
    if is_faithful and line.isascii() and _DELETE not in line:
        return line + b"\n"
    text = line.decode() if is_faithful else _GENERAL.encode(with_named_infinities(value))
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"


def with_named_infinities(value: Any) -> Any:
    """A copy in which each infinity and NaN is a string."""
    if isinstance(value, dict):
        return {key: with_named_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(with_named_infinities, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
