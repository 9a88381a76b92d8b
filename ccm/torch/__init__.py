"""A model on top of a PyTorch network: decoding, and losses that take the constraints in.

`scores` maps the names of scores, or of learned penalties, to tensors whose first axis is the
batch; a tensor that all examples share goes in `common`. `masks` maps the name of a set to a
batch × positions tensor, and cuts every axis over that set down to the positions that are not 0.
`data` has an instance for each example, with whatever else the model reads.

`reduction` is "mean" over the examples, "token_mean", "sum" or "none". pytorch-crf's
`-crf(emit, tags, mask)` is the likelihood loss with "sum". An example whose gold breaks a hard
constraint has a loss of 0, with a warning. The core works in double precision on
`torch.get_num_threads()` threads, and the loss comes back on the scores' device.
"""

from ccm.torch.functions import decode, hinge_loss, likelihood_loss, semantic_loss
from ccm.torch.layer import Layer

__all__ = ["Layer", "decode", "hinge_loss", "likelihood_loss", "semantic_loss"]
