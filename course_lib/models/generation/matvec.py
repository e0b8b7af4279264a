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


class SplitLinear:
    """x W^T + b.

    On many CPUs torch multiplies one vector by a matrix on a single core, but runs a batch of
    products on all of them. So for one vector, we cut the matrix into a batch of parts.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.bias = weight, bias
        outputs, self.inputs = weight.shape
        self.worth_splitting = min(weight.shape) >= WORTH_SPLITTING
        if self.worth_splitting:
            even = outputs - outputs % PARTS
            bias = weight.new_zeros(outputs) if bias is None else bias
            self.parts = weight[:even].reshape(PARTS, -1, self.inputs).mT
            self.bias_parts = bias[:even].reshape(PARTS, 1, -1)
            self.remainder = (weight[even:], bias[even:]) if even < outputs else None

    def __call__(self, x: Tensor) -> Tensor:
        if not (self.worth_splitting and x.numel() == x.shape[-1] == self.inputs and x.ndim <= 3):
            return F.linear(x, self.weight, self.bias)
        y = torch.baddbmm(self.bias_parts, x.expand(PARTS, 1, -1), self.parts)
        y = y.view(*x.shape[:-1], -1)
        return y if self.remainder is None else torch.cat([y, F.linear(x, *self.remainder)], dim=-1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return SplitLinear(weight, bias)(x)


def tied_head_forward(head: LMHead, hidden: Tensor, tokens: nn.Embedding) -> Tensor:
    return linear(hidden * head.factor, tokens.weight)


def matvec_overrides(model: nn.Module) -> Iterator[Override]:
    for module in model.modules():
        if is_plain(module, nn.Linear) and not module._forward_pre_hooks:  # one may set the weight
            yield module, "forward", SplitLinear(module.weight, module.bias)
        elif is_plain(module, LMHead) and module.linear is None:
            yield module, "forward", partial(tied_head_forward, module)
