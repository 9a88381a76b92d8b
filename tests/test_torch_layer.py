"""`Layer` and the semantic loss, against brute force and `gradcheck`."""

import itertools

import numpy as np
import pytest

import ccm

torch = pytest.importorskip("torch")
from ccm.torch import Layer, hinge_loss, likelihood_loss, semantic_loss  # noqa: E402

TAGS = ["O", "B-X", "I-X"]
CHAIN = ccm.load("ner").extend("""
    score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn
    constraint sparse: forall i in Tokens: tag[i] != "B-X" penalty learned
""")
MASKS = {"Tokens": torch.tensor([[1, 1, 1, 1], [1, 0, 1, 0]])}
GOLD = {"tag": torch.tensor([[0, 1, 2, 0], [1, -100, 2, -100]])}
LABELS = ccm.parse("""
    set L = 0..4  var y[L]: bool  score s[l in L] on y[l]
    constraint: y[0] or y[1] or not y[2]
    constraint: y[3] -> y[0] and not y[4]
    constraint few: count(y[l] for l in L) <= 2 penalty learned
""")


def random(*shape):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator, dtype=torch.double, requires_grad=True)


def chain_layer():
    layer = Layer(CHAIN, {"Tag": TAGS}).double()
    layer.load_state_dict({"move": random(3, 3), "sparse": torch.tensor(0.7)})
    return layer


def test_a_layer_owns_its_tables_and_penalties():
    layer, emit = chain_layer(), {"emit": random(2, 4, 3)}
    shared = {"Tag": TAGS, **{name: each.clone() for name, each in layer.named_parameters()}}
    expected = likelihood_loss(CHAIN, emit, GOLD, masks=MASKS, common=shared)
    found = layer(emit, GOLD, masks=MASKS)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(each, [*layer.parameters()]) for each in (found, expected))
    torch.testing.assert_close(*gradients)
    assert list(layer.state_dict()) == ["move", "sparse"]


@pytest.mark.parametrize(("default", "start"), [("2", 2), ("inf", 0)])
def test_a_penalty_starts_at_its_default_unless_that_is_infinite(default, start):
    assert Layer(ccm.parse(f"var x: bool constraint c: x penalty learned or {default}")).c == start


def test_a_layer_learns_and_decodes_to_padded_tensors():
    layer, emit = Layer(CHAIN, {"Tag": TAGS}), torch.zeros(2, 4, 3, requires_grad=True)
    optimiser = torch.optim.SGD([emit, *layer.parameters()], lr=1)
    for _ in range(10):
        optimiser.zero_grad()
        layer({"emit": emit}, GOLD, masks=MASKS).backward()
        optimiser.step()
    found = layer.decode({"emit": emit}, masks=MASKS)["tag"]
    assert found.tolist() == [[0, 1, 2, 0], [1, -1, 2, -1]]


def test_the_mean_over_tokens():
    layer, emit = chain_layer(), {"emit": random(2, 4, 3)}
    total, mean = (layer(emit, GOLD, masks=MASKS, reduction=r) for r in ("sum", "token_mean"))
    torch.testing.assert_close(mean, total / 6)


def test_threads_change_nothing():
    layer, emit, before = chain_layer(), random(40, 9, 3), torch.get_num_threads()
    gold, found = layer.decode({"emit": -emit}), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            loss = layer({"emit": emit}, gold)
            gradients = torch.autograd.grad(loss, [emit, *layer.parameters()])
            found.append((loss, gradients, layer.decode({"emit": emit})))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_the_semantic_loss_is_the_chance_that_the_hard_rules_hold():
    scores, few = random(3, 5), torch.tensor(0.5, dtype=torch.double, requires_grad=True)
    Y = np.array(list(itertools.product([0, 1], repeat=5)), bool)
    holds = (Y[:, 0] | Y[:, 1] | ~Y[:, 2]) & (~Y[:, 3] | Y[:, 0] & ~Y[:, 4])
    weights = np.exp(scores.detach().numpy() @ Y.T - 0.5 * (Y.sum(1) > 2))

    def loss(scores, few):
        return semantic_loss(LABELS, {"s": scores}, common={"few": few}, reduction="none")

    expected = -np.log(weights[:, holds].sum(1) / weights.sum(1))
    np.testing.assert_allclose(loss(scores, few).detach(), expected)
    assert torch.autograd.gradcheck(loss, (scores, few))


def test_rules_that_cannot_hold_have_no_semantic_loss():
    with pytest.raises(ccm.DataError, match="example 1: no answer keeps the hard rules"):
        semantic_loss(
            LABELS.extend("constraint: y[3] and y[4]"), {"s": random(1, 5), "few": torch.ones(1)}
        )


@pytest.mark.parametrize("loss", [hinge_loss, likelihood_loss])
@pytest.mark.parametrize("shape", ["", "constraint: projective(head)"])
def test_trees_with_one_root(loss, shape):
    model = ccm.parse(f"""
        input n: int  set Words = 1..n  set Nodes = 0..n  var head[Words]: Nodes
        score arc[m in Words] on head[m]
        constraint: tree(head) and count(head[m] == 0 for m in Words) == 1
        {shape}""")
    gold = {"head": torch.tensor([[2, 0, 2, 3], [0, 1, -100, 3]])}
    assert torch.autograd.gradcheck(
        lambda arc: loss(model, {"arc": arc}, gold, common={"n": 4}), random(2, 4, 5)
    )


@pytest.mark.parametrize("loss", [hinge_loss, likelihood_loss])
def test_a_score_on_three_variables(loss):
    model = ccm.parse("""
        set I  var x[I]: 0..1  score own[i in I] on x[i]
        score triple on x[i-2], x[i-1], x[i] for i in I where i > 1""")
    gold = {"x": torch.tensor([[0, 1, 1, 0, 1], [1, 1, 1, 0, 0]])}
    assert torch.autograd.gradcheck(
        lambda own, triple: loss(model, {"own": own}, gold, common={"triple": triple}),
        (random(2, 5, 2), random(2, 2, 2)),
    )


@pytest.mark.parametrize(
    "nest",
    [
        list,
        lambda table: [list(row) for row in table],
        lambda table: {a: dict(zip(TAGS, row)) for a, row in zip(TAGS, table)},
    ],
)
def test_tensors_inside_lists_and_dicts_get_gradients(nest):
    emit, move = {"emit": random(2, 4, 3)}, random(3, 3)

    def gradient(given):
        common = {"Tag": TAGS, "move": given, "sparse": 0.5}
        loss = likelihood_loss(CHAIN, emit, GOLD, masks=MASKS, common=common)
        return torch.autograd.grad(loss, move)

    torch.testing.assert_close(gradient(nest(move)), gradient(move))


def test_a_layer_says_which_set_it_lacks():
    with pytest.raises(ccm.DataError, match="needs `Tag` for its table `move`"):
        Layer(CHAIN)
