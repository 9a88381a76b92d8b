"""Span tags such as `B-PER`: how one is read, which may follow which, and the scheme of a set."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from typing import NamedTuple

from ccm.errors import DataError, show, suggestion

SCHEMES = {
    "IO": "IIII",
    "IOB1": "IIII",
    "BIO": "BIIB",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}
"""The letters of a span's first, inner and last token, and of a span of one token.

IOB1 starts a span with B instead where it touches one of the same type.
"""

_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_PREFIXED = re.compile(r"(?P<letter>[BIMELSU])(?:[-_](?P<type>.*))?", re.I | re.S | re.A)
_SUFFIXED = re.compile(r"(?P<type>.+)[-_](?P<letter>[BIMELSU])", re.I | re.S | re.A)
_SPECIAL = re.compile(r"\[[A-Z]+\]|</?[A-Za-z]+>|PAD")


class Tag(NamedTuple):
    """`role` is O, B, I, E or S, as in BIOES; it is empty for a label that is no span tag."""

    role: str
    type: str = ""
    letter: str = ""
    """The role as the label spells it, in upper case."""
    is_suffixed: bool = False


@functools.lru_cache(maxsize=4096)
def read(label: object) -> Tag:
    """A label that can be read both ways, such as `B-I`, has its role first."""
    if not isinstance(label, str):
        return Tag("")
    if label in ("O", "o"):
        return Tag("O")
    if match := _PREFIXED.fullmatch(label) or _SUFFIXED.fullmatch(label):
        letter = match["letter"].upper()
        return Tag(_ROLES[letter], match["type"] or "", letter, match.re is _SUFFIXED)
    return Tag("")


def is_special(label: object) -> bool:
    """Whether it stands for padding or the like, as `[PAD]` and `<s>` do."""
    return isinstance(label, str) and _SPECIAL.fullmatch(label) is not None


def continues(before: Tag, tag: Tag) -> bool:
    """Whether the span of `before` is still open, and of the type of `tag`."""
    return before.role in ("B", "I") and before.type == tag.type


def may_follow(before: object, after: object, scheme: str) -> bool:
    """Whether two labels may be neighbours. What is no span tag is outside every span."""
    first, second = read(before), read(after)
    if scheme not in SCHEMES:
        return False
    if scheme in ("IO", "IOB1"):
        return second.role != "B" or (scheme == "IOB1" and continues(first, second))
    if second.role in ("I", "E"):
        return continues(first, second)
    return scheme == "BIO" or first.role not in ("B", "I")


def starts_span(before: object, label: object) -> bool:
    """Whether a span starts at the label, in any scheme."""
    tag = read(label)
    return tag.role in ("B", "S") or (tag.role in ("I", "E") and not continues(read(before), tag))


def not_a_scheme(name: object) -> str:
    """The message for a name that is none of `SCHEMES`."""
    hint = suggestion(name, SCHEMES) or f"; use {', '.join(SCHEMES)}"
    return f"`{show(name)}` is not a tag scheme{hint}"


def are_plain(labels: Collection[object]) -> bool:
    """Whether they are O and names of types, such as `PER`, of which a few may look like tags."""
    roles = [read(label).role for label in labels if not is_special(label)]
    return "O" in roles and not {"B", "I"} & set(roles) and 2 * roles.count("") >= len(roles)


def spell_spans(labels: Collection[object]) -> bool:
    """Whether they are plain, or span tags for the most part."""
    roles = [read(label).role for label in labels if not is_special(label)]
    return are_plain(labels) or 2 * roles.count("") <= len(roles)


class Verdict(NamedTuple):
    scheme: str
    doubt: str = ""
    """What the user should be told, if the labels do not simply belong to that scheme."""


def scheme_of(labels: Collection[object], by_gold: str = "") -> Verdict:
    """The scheme that a set of labels shows.

    BIO and IOB1 have the same labels. `by_gold` is the one that the gold shows, if there is any.
    """
    for label in labels:
        if not isinstance(label, str):
            raise DataError(
                f"span tags are names such as B-PER, not {show(label)}; for integer tags, list "
                "the names in order, in the data's set of tags"
            )
    tags = {label: read(label) for label in labels if not is_special(label)}
    others = [label for label, tag in tags.items() if not tag.role]
    if others and are_plain(tags):
        doubt = f"labels such as {show(others[0])} have no B- or I-"
        return Verdict("IO", f"{doubt}, so each run of one label counts as a span")
    if not spell_spans(tags):
        doubt = f"labels such as {show(others[0])} are no span tags such as O, B-PER or I-PER"
        return Verdict("IO", f"{doubt}, so no rule keeps the answers well formed")
    scheme, doubt = _by_roles({label: tag for label, tag in tags.items() if tag.letter}, by_gold)
    if others:
        doubt = f"the label {show(others[0])} is no span tag, so it is outside every span"
    return Verdict(scheme, doubt)


def _by_roles(tags: dict[object, Tag], by_gold: str) -> Verdict:
    letters = {tag.letter for tag in tags.values()}
    roles = {tag.role for tag in tags.values()}
    present = {(tag.role, tag.type) for tag in tags.values()}

    def lacking(needy: str, role: str) -> str:
        """A complaint about the first tag of those roles whose type has no tag of this role."""
        found = (
            t for t, tag in tags.items() if tag.role in needy and (role, tag.type) not in present
        )
        return next((f"{show(label)} has no {role} tag of its type" for label in found), "")

    if "B" not in roles:
        scheme, oddity = "IO", lacking("E", "B")
    elif "E" in roles:
        scheme = "BILOU" if "L" in letters else "BMES" if "M" in letters else "BIOES"
        oddity = lacking("IE", "B") or lacking("B", "E")
    elif letters - {"B", "I"}:
        scheme, oddity = "BIO", lacking("B", "E")
    elif by_gold:
        scheme, oddity = by_gold, ""
    else:
        oddity = lacking("I", "B")
        scheme = "IOB1" if oddity and not lacking("B", "I") else "BIO"
    if letters in ({"S"}, {"U"}):
        scheme = "BIOES" if "S" in letters else "BILOU"
    spellings = {tag.is_suffixed: label for label, tag in tags.items() if tag.type}
    if len(spellings) > 1:
        oddity = f"{show(spellings[False])} starts with its role, and "
        oddity += f"{show(spellings[True])} ends with it"
    return Verdict(
        scheme, oddity and f"the tag scheme is unclear, since {oddity}; {scheme} is assumed"
    )
