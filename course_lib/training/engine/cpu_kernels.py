"""Faster dropout and attention for training on a CPU. The loop swaps them in while it runs."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.layers import Mask, attention
from course_lib.layers.multi_head import SoftmaxAttention, fused_attention
from course_lib.models.overrides import Override, is_plain


def drop(x: Tensor, p: float) -> Tensor:
    """Dropout. Drawing the random numbers is the slow part, so each one serves four entries."""
    if not x.is_cpu or not 0 < p < 1:
        return F.dropout(x, p)
    wide = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = wide.view(torch.int16)[: x.numel()].view(x.shape)  # from -2^15 to 2^15 - 1
    keep = draws >= int(p * 2**16) - 2**15
    return x * keep.to(x.dtype).div_(1 - p)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return drop(x, self.p) if self.training else x


def cpu_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Mask,
    *,
    scale: float | None = None,
    bias: Tensor | None = None,
    dropout: float = 0.0,
) -> Tensor:
    if dropout:  # torch's fused CPU kernel has no dropout
        no_values = value[..., :0]  # only the weights are wanted
        _, weights = attention(
            query, key, no_values, mask.matrix(query, key), scale=scale, bias=bias
        )
        return drop(weights, dropout).to(value.dtype) @ value
    if query.dtype == torch.float64 or not torch.is_autocast_enabled("cpu"):
        return fused_attention(query, key, value, mask, scale=scale, bias=bias)
    with torch.autocast("cpu", enabled=False):  # the backward pass is slower in bfloat16
        heads = query.float(), key.float(), value.float()
        return fused_attention(*heads, mask, scale=scale, bias=bias)


def cpu_overrides(model: nn.Module) -> Iterator[Override]:
    """For the library's own layers only: a user's layers run as they were written."""
    for module in model.modules():
        if isinstance(module, SoftmaxAttention) and module.kernel is fused_attention:
            yield module, "kernel", cpu_attention
        if type(module).__module__.startswith("course_lib."):
            for child in module.children():
                if is_plain(child, nn.Dropout):
                    yield child, "forward", partial(Dropout.forward, cast(Dropout, child))
