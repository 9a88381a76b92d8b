"""Decoding and losses on tensors, against brute force and `gradcheck`."""

import itertools

import numpy as np
import pytest

import ccm

torch = pytest.importorskip("torch")
from ccm.torch import decode, hinge_loss, likelihood_loss  # noqa: E402

TAGS = ["O", "B-X", "I-X"]
CHAIN = ccm.load("ner").extend("""
    score move on tag[i-1], tag[i] for i in Tokens where i > 0 with weight = 2
    constraint sparse: forall i in Tokens: tag[i] != "B-X" penalty learned
""")
MASK = torch.tensor([[0, 1, 1, 0, 1], [1, 1, 0, 0, 0], [0, 0, 0, 0, 0]])
GOLD = torch.tensor([[7, 1, 2, -100, 0], [0, 1, 7, 7, 7], [7, 7, 7, 7, 7]])
PARTIAL = torch.tensor([[0, -100, 2, 0, -100], [0, 1, 0, 0, 0], [0, 0, 0, 0, 0]])
each_loss = pytest.mark.parametrize("loss", [hinge_loss, likelihood_loss])


def random(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(s, generator=generator, dtype=torch.double).requires_grad_() for s in shapes
    ]


def on_chain(function, emit, move, sparse, *gold, **options):
    common = {"Tag": TAGS, "move": move, "sparse": sparse}
    gold = [{"tag": each} for each in gold]
    return function(CHAIN, {"emit": emit}, *gold, masks={"Tokens": MASK}, common=common, **options)


def allowed(emit, move, sparse):
    """The objective of each well-formed sequence."""
    return {
        tags: sum(row[t] for row, t in zip(emit.tolist(), tags))
        + sum(2 * move[a, b].item() for a, b in itertools.pairwise(tags))
        - sparse.item() * tags.count(1)
        for tags in itertools.product(range(3), repeat=len(emit))
        if (0, 2) not in itertools.pairwise((0, *tags))
    }


def test_a_name_stands_for_its_model():
    [result] = decode("ner", {"emit": torch.ones(1, 1, 2)}, common={"Tag": ["O", "B-X"]})
    assert result.status == "optimal"


def test_decoding_skips_what_is_masked():
    emit, *shared = random((3, 5, 3), (3, 3), ())
    results = on_chain(decode, emit.masked_fill(MASK[..., None] == 0, torch.nan), *shared)
    for result, own, kept in zip(results, emit, MASK.bool(), strict=True):
        objectives = allowed(own[kept], *shared)
        assert result["tag"] == [TAGS[t] for t in max(objectives, key=objectives.get)]


@each_loss
@pytest.mark.parametrize("gold", [GOLD, PARTIAL])
def test_losses_match_brute_force_and_pass_gradcheck(loss, gold):
    emit, *shared = tensors = random((3, 5, 3), (3, 3), ())
    found = on_chain(loss, *tensors, gold, reduction="none")
    for value, own, truth, kept in zip(found.tolist(), emit, gold, MASK.bool()):
        objectives, truth = allowed(own[kept], *shared), truth[kept].tolist()
        scores = np.array(list(objectives.values()))
        # The rule may leave an unknown tag only one value.
        golds = [y for y in objectives if all(g in (-100, t) for g, t in zip(truth, y))]
        wrong = np.array([sum(t not in g for t, *g in zip(y, *golds)) for y in objectives])
        total = np.max if loss is hinge_loss else np.logaddexp.reduce
        rivals = scores + wrong if loss is hinge_loss else scores
        assert value == pytest.approx(total(rivals) - total(scores[wrong == 0]), abs=1e-9)
    assert on_chain(loss, *tensors, gold).item() == pytest.approx(found.mean().item())
    assert torch.autograd.gradcheck(
        lambda *inputs: on_chain(loss, *inputs, gold, reduction="none"), tensors, fast_mode=True
    )


@each_loss
def test_trees_with_masks_on_two_sets(loss):
    model = ccm.parse("""
        input n: int  set Words = 1..n  set Nodes = 0..n
        var head[Words]: Nodes
        score arc[m in Words] on head[m]
        constraint: tree(head)
    """)
    nodes = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])
    options = {"masks": {"Words": nodes[:, 1:], "Nodes": nodes}, "data": [{"n": 3}, {"n": 2}]}
    gold = {"head": torch.tensor([[2, 0, 2], [0, 1, 9]])}
    assert torch.autograd.gradcheck(
        lambda arc: loss(model, {"arc": arc}, gold, **options), random((2, 3, 4)), fast_mode=True
    )


def test_log_odds_without_rules_give_the_logistic_loss():
    model = ccm.parse("set S  var on_[S]: bool  score s[i in S] on on_[i]")
    [logits], gold = random((2, 3)), torch.tensor([[True, False, True], [False, False, True]])
    ours = likelihood_loss(model, {"s": logits}, {"on_": gold}, reduction="sum")
    usual = torch.nn.BCEWithLogitsLoss(reduction="sum")(logits, gold.double())
    torch.testing.assert_close(ours, usual)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits) for each in (ours, usual)))


@each_loss
def test_forbidden_entries_and_broken_gold_leave_gradients_finite(loss):
    emit = torch.tensor([[[0, 1, -torch.inf]], [[0, 1, 2]]], dtype=torch.bfloat16).requires_grad_()
    data = [{"tag": ["O"]}, {"tag": ["I-X"]}]
    with pytest.warns(ccm.CCMWarning, match="ruled out by `bio`"):
        value = loss(ccm.load("ner"), {"emit": emit}, data=data, common={"Tag": TAGS})
    value.backward()
    assert value.isfinite() and emit.grad[0, 0].sign().tolist() == [-1, 1, 0]
    assert not emit.grad[1].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": torch.zeros(2, 2, 3)}, "must map names to tensors"),
        ({"scores": {"emti": torch.zeros(2, 2, 3)}}, "did you mean `emit`"),
        ({"scores": {"emit": torch.zeros(2, 2, 4)}}, "example 1: .*`emit"),
        ({"masks": {"Tokens": torch.ones(2, 5)}}, "has 5 positions"),
        ({"masks": {"Tokens": torch.ones(3, 2)}}, "the batch of 2"),
        ({"gold": {"tag": torch.tensor([[0, 0], [0, -1]])}}, "example 2: .* has -1"),
        ({"gold": None}, "no gold values"),
        ({"data": [{}]}, "a list of 2 instances"),
        ({"common": {"Tag": TAGS, "k": torch.ones(1).requires_grad_()}}, "needs a gradient"),
        ({"reduction": "max"}, "one of mean, sum, none"),
    ],
)
def test_faults_are_named(change, message):
    arguments = {
        "scores": {"emit": torch.zeros(2, 2, 3)},
        "gold": {"tag": torch.zeros(2, 2, dtype=torch.long)},
        "common": {"Tag": TAGS},
    }
    with pytest.raises(ccm.DataError, match=message):
        hinge_loss(ccm.load("ner"), **arguments | change)
