"""Sets that come with the data."""

import pytest

import ccm

GRAPH = ccm.parse("set Nodes set Edges: (Nodes, Nodes) var use[Edges]: bool")


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        (("a", None), "a tuple of `Edges` holds null"),
        ((2**63, "a"), "a tuple of `Edges` holds 9223372036854775808"),
        (("a", "a", "a"), "tuples of 2, not a list of 3"),
    ],
)
def test_a_bad_tuple_is_told_by_its_fault(edge, message):
    with pytest.raises(ccm.DataError, match=message):
        GRAPH.solve({"Nodes": ["a"], "Edges": [edge]})
