"""A faster matrix-vector product on the CPU, for decoding steps with a single token."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.models.language_model import LMHead
from course_lib.models.overrides import Override, is_plain

PARTS = 8
WORTH_SPLITTING = 512  # rows and columns


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x W^T + b.

    On many CPUs torch multiplies one vector by a matrix on a single core, but runs a batch of
    products on all of them. So for one vector, we cut the matrix into a batch of parts.
    """
    outputs, inputs = weight.shape
    one_vector = x.numel() == x.shape[-1] == inputs
    if not one_vector or min(outputs, inputs) < WORTH_SPLITTING:
        return F.linear(x, weight, bias)
    if extra := outputs % PARTS:
        y = torch.cat([linear(x, weight[:-extra]), F.linear(x, weight[-extra:])], dim=-1)
    else:
        parts = weight.reshape(PARTS, -1, inputs).mT
        y = torch.bmm(x.reshape(inputs).expand(PARTS, 1, inputs), parts).view(*x.shape[:-1], -1)
    return y if bias is None else y + bias.to(y.dtype)


def layer_forward(layer: nn.Linear, x: Tensor) -> Tensor:
    return linear(x, layer.weight, layer.bias)


def tied_head_forward(head: LMHead, hidden: Tensor, tokens: nn.Embedding) -> Tensor:
    return linear(hidden * head.factor, tokens.weight)


def matvec_overrides(model: nn.Module) -> Iterator[Override]:
    for module in model.modules():
        if is_plain(module, nn.Linear):
            yield module, "forward", partial(layer_forward, module)
        elif is_plain(module, LMHead) and module.linear is None:
            yield module, "forward", partial(tied_head_forward, module)
