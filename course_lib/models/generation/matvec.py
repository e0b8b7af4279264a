"""Faster products on the CPU for decoding steps, which multiply a matrix by one vector or a few."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.models.language_model import LMHead
from course_lib.models.overrides import Override, is_plain
from course_lib.models.quantization import QuantizedLinear, QuantizedMatrix

Product = Callable[[Tensor], Tensor]
PARTS = 8
WORTH_SPLITTING = 512  # rows and columns
WORTH_JOINING = 1024  # columns at most: joining copies the weights, and wide ones gain nothing
FEW_ROWS = 24  # with more, converting the integers once is faster than the int8 kernel
EXACT_LOGITS = 64
SMALL_BATCH = 32  # rows at most: with more, torch's own product is as fast
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)


class SplitLinear:
    """x W^T + b.

    On many CPUs torch multiplies one vector by a matrix on a single core, but runs a batch of
    products on all of them. So for one vector, we cut the matrix into a batch of parts.
    For a few vectors, torch first copies the matrix into another layout, which takes as long as the
    arithmetic. So we ask oneDNN for W x^T, and then it copies only x.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.bias = weight, bias
        outputs, self.inputs = weight.shape
        self.worth_splitting = min(weight.shape) >= WORTH_SPLITTING
        self.worth_transposing = (
            HAS_ONEDNN
            and self.worth_splitting
            and weight.dtype == torch.float32
            and not torch.is_grad_enabled()
            and not torch.is_autocast_enabled("cpu")
        )
        if self.worth_splitting:
            even = outputs - outputs % PARTS
            self.parts = weight[:even].reshape(PARTS, -1, self.inputs).mT
            self.remainder = weight[even:] if even < outputs else None

    def __call__(self, x: Tensor) -> Tensor:
        return self.in_any_layout(x).contiguous()

    def in_any_layout(self, x: Tensor) -> Tensor:
        """The result may be a transposed view, which saves a copy."""
        is_small_batch = x.shape[-1] == self.inputs and 1 < x.numel() // self.inputs <= SMALL_BATCH
        if self.worth_transposing and is_small_batch:
            rows = x.reshape(-1, self.inputs)
            rows = rows if rows.T.is_contiguous() else rows.contiguous()
            y = torch.ops.mkldnn._linear_pointwise(self.weight, rows, None, "none", [], "")
            y = y.T.view(*x.shape[:-1], -1)
            return y if self.bias is None else y.add_(self.bias)
        if not (self.worth_splitting and x.numel() == x.shape[-1] == self.inputs and x.ndim <= 3):
            return F.linear(x, self.weight, self.bias)
        y = torch.bmm(x.expand(PARTS, 1, -1), self.parts).view(*x.shape[:-1], -1)
        if self.remainder is not None:
            y = torch.cat([y, F.linear(x, self.remainder)], dim=-1)
        return y if self.bias is None else y.add_(self.bias)


class Int8Linear:
    """x W^T + b, reading one byte for each weight. The kernel rounds x and y to bfloat16."""

    def __init__(self, codes: Tensor, scales: Tensor, bias: Tensor | None = None) -> None:
        self.codes = codes.clone() if codes.data_ptr() % 64 else codes  # it needs them aligned
        self.scales, self.rounded_scales, self.bias = scales, scales[:, 0].bfloat16(), bias

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        if len(rows) > FEW_ROWS or rows.shape[1] % 32:
            return F.linear(x, self.codes * self.scales, self.bias)
        y = torch._weight_int8pack_mm(rows.bfloat16().contiguous(), self.codes, self.rounded_scales)
        y = y.to(x.dtype).view(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return SplitLinear(weight, bias)(x)


def joined_product(*layers: Any) -> Product:
    """The layers' outputs side by side. At 4 bits there is no kernel, so those become floats."""
    if len(layers) > 1 and getattr(layers[0], "in_features", 0) > WORTH_JOINING:
        products = [joined_product(layer) for layer in layers]
        return lambda x: torch.cat([product(x) for product in products], dim=-1)

    def joined(name: str) -> Any:
        parts = [getattr(layer, name, None) for layer in layers]
        return parts[0] if len(parts) == 1 or parts[0] is None else torch.cat(parts)  # type: ignore[arg-type]

    if all(getattr(layer, "bits", None) == 8 for layer in layers):
        return Int8Linear(joined("codes"), joined("scales"), joined("bias"))
    return SplitLinear(joined("weight"), joined("bias"))


def product_in_any_layout(layer: nn.Module) -> Product:
    product = joined_product(layer)
    return product.in_any_layout if isinstance(product, SplitLinear) else product


def head_product(head: LMHead, tokens: nn.Module) -> Product:
    matrix = tokens if head.linear is None else head.linear
    product = joined_product(matrix)

    def logits(hidden: Tensor) -> Tensor:
        hidden = hidden * head.factor
        found = product(hidden)
        if isinstance(matrix, QuantizedMatrix):  # bfloat16 is too coarse to rank the best tokens
            best = found.topk(min(EXACT_LOGITS, found.shape[-1])).indices
            found.scatter_(-1, best, (matrix.rows(best) @ hidden[..., None])[..., 0])
        return found

    return logits


def tied_head_forward(head: LMHead, hidden: Tensor, tokens: nn.Embedding) -> Tensor:
    return head_product(head, tokens)(hidden)


def matvec_overrides(model: nn.Module) -> Iterator[Override]:
    for module in model.modules():
        if is_plain(module, nn.Linear) and not module._forward_pre_hooks:  # one may set the weight
            yield module, "forward", SplitLinear(module.weight, module.bias)
        elif is_plain(module, QuantizedLinear):
            yield module, "forward", joined_product(module)
        elif is_plain(module, LMHead) and (module.linear is None or hasattr(module.linear, "bits")):
            yield module, "forward", partial(tied_head_forward, module)
