"""How to rewrite a loop that has too many groundings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ccm.language.check.joins import Join
from ccm.language.check.program import Entry, Expr, Var
from ccm.language.check.types import BOOL

CANDIDATE_PAIRS = "list the pairs that matter in the data, as `set Pairs: (A, B)`, and use that set"


def rewriting(joins: Sequence[Join], body: Expr | None) -> str:
    """Advice to append to the message of a `LimitError`."""
    if body and (link := _transitive_variable(body)):
        return f"; if it says that true pairs form clusters, write `constraint: clusters({link})`"
    if obstacle := joins[-1].obstacle:
        return (
            f"; `{obstacle.span.text}` is tested on every combination, so put a join, such as an "
            f"equality between the binders, before it; or {CANDIDATE_PAIRS}"
        )
    return (
        "; join its binders in a `where`, by an equality such as `block[i] == block[j]` or by a "
        f"window such as `abs(i - j) <= 10`; or {CANDIDATE_PAIRS}"
    )


def _transitive_variable(body: Expr) -> str | None:
    """A Boolean variable over pairs, if the body reads nothing else, and that three times."""
    reads = Counter(
        part.declaration
        for part in body.walk()
        if isinstance(part, Entry) and isinstance(part.declaration, Var)
    )
    if len(reads) != 1:
        return None
    ((array, times),) = reads.items()
    width = sum(len(binder.set.type.member.items) or 1 for binder in array.index.binders)
    return array.name if times >= 3 and width == 2 and array.type == BOOL else None
