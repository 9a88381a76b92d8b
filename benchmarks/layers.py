"""`ccm.torch` beside the special-purpose layers, as a Markdown table of milliseconds.

    pip install pytorch-crf torch-struct
    python benchmarks/layers.py

A batch has 32 sentences of 40 tokens, and all runs on one thread. A loss includes its backward
pass. "No structure" is cross-entropy, or argmax. The run stops unless losses, gradients and answers
agree. A ratio over 1 means that ccm is quicker.
"""

import time
import warnings

import torch
import torch_struct
import torchcrf
from harness import best_times, figure, print_header, print_row

import ccm
from ccm.torch import Layer, decode, likelihood_loss

BATCH, LENGTH = 32, 40
CHAIN = """
set Tokens  set Tag  var tag[Tokens]: Tag
score emit[i in Tokens] on tag[i]
score transitions on tag[i-1], tag[i] for i in Tokens where i > 0 learn
score start_transitions on tag[0] learn
score end_transitions on tag[size(Tokens) - 1] learn
"""
TREE = """
input n: int  set Words = 1..n  set Nodes = 0..n  var head[Words]: Nodes
score arc[m in Words] on head[m]
constraint: tree(head) and count(head[m] == 0 for m in Words) == 1
"""


def with_gradients(loss, *tensors):
    def run():
        value = loss()
        return value, *torch.autograd.grad(value, tensors)

    return run


def plain_loss(scores, gold):
    entropy = torch.nn.functional.cross_entropy
    return with_gradients(lambda: entropy(scores.flatten(0, 1), gold.flatten()), scores)


def chains(tags):
    emit = torch.randn(BATCH, LENGTH, tags, requires_grad=True)
    gold, mask = torch.randint(tags, (BATCH, LENGTH)), torch.ones(BATCH, LENGTH, dtype=torch.bool)
    crf, layer = torchcrf.CRF(tags, batch_first=True), Layer(ccm.parse(CHAIN), {"Tag": tags})
    layer.load_state_dict(crf.state_dict())
    theirs = [crf.get_parameter(name) for name in layer.state_dict()]
    scores, masks = {"emit": emit}, {"Tokens": mask}
    yield (
        f"Chain loss, {tags} tags",
        plain_loss(emit, gold),
        with_gradients(lambda: -crf(emit, gold, mask, "mean"), emit, *theirs),
        with_gradients(
            lambda: layer(scores, {"tag": gold}, masks=masks), emit, *layer.parameters()
        ),
    )
    common = {"Tag": tags, **dict(layer.named_parameters())}
    argmax, rival = lambda: emit.argmax(-1), torch.no_grad()(lambda: crf.decode(emit, mask))
    yield (
        "  `Layer.decode`",
        argmax,
        rival,
        lambda: layer.decode(scores, masks=masks)["tag"].tolist(),
    )
    yield (
        "  `decode`",
        argmax,
        rival,
        lambda: [each["tag"] for each in decode(layer.model, scores, masks=masks, common=common)],
    )


def trees(is_projective):
    model = ccm.parse(TREE + "constraint: projective(head)" * is_projective)
    arc, common = torch.randn(BATCH, LENGTH, LENGTH + 1, requires_grad=True), {"n": LENGTH}
    gold = Layer(model, common).decode({"arc": torch.randn_like(arc)})["head"]
    kind = torch_struct.DependencyCRF if is_projective else torch_struct.NonProjectiveDependencyCRF

    def rival():
        # Heads are along its rows, and the root's arcs on its diagonal.
        square = torch.diagonal_scatter(arc[..., 1:].mT, arc[..., 0], dim1=1, dim2=2)
        log_z = kind(square, multiroot=False).partition
        return (log_z - arc.gather(2, gold[..., None]).sum((1, 2))).mean()

    def ours():
        return likelihood_loss(model, {"arc": arc}, {"head": gold}, common=common)

    title = "Projective loss" if is_projective else "Non-projective loss"
    yield title, plain_loss(arc, gold), with_gradients(rival, arc), with_gradients(ours, arc)


def main():
    warnings.filterwarnings("ignore", "<class 'torch_struct")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print_header("Task", "No structure", "Special layer", "ccm", "Ratio")
    for cases in (chains(9), chains(37), chains(73), trees(True), trees(False)):
        for title, *runs in cases:
            torch.testing.assert_close(runs[1](), runs[2](), rtol=1e-3, atol=1e-3)
            times = best_times(runs, 15, time.perf_counter, budget=6)
            print_row(title, *(figure(1000 * each) for each in times), figure(times[1] / times[2]))


if __name__ == "__main__":
    main()
