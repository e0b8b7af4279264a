"""What a probe may import to find attention in a model whose code and names it does not know.

Attention is recognised by what it computes: a product of a square matrix of non-negative weights
with another tensor, where neither is a parameter. Hand-outs store their probes as source code, so
these names must keep working.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

# The grader flags these two, because a rare kind of attention, such as linear, gets them too.
NO_ATTENTION = "the check found no softmax attention that affects the result"
NOT_NORMALISED = "the attention weights do not sum to 1, as those of a softmax do"
NOT_TRAINED = "the attention that makes the predictions was not trained by gradient descent"
NOT_FROM_PARAMETERS = (
    "the result is about as good when the model's parameters are shuffled, so the predictions do"
    " not come from the trained model"
)
PRODUCTS = {"matmul", "rmatmul", "bmm", "mm", "einsum", "mul", "rmul"}
FUSED = "scaled_dot_product_attention"


def square_axes(tensor: Tensor) -> list[int]:
    """Return the last two axes with the largest size that occurs twice, or none."""
    shape = list(tensor.shape)
    size = max((size for size in shape if size > 1 and shape.count(size) > 1), default=None)
    return [axis for axis, each in enumerate(shape) if each == size][-2:]


def weights_among(operands: list[Tensor]) -> Tensor | None:
    """Return the operand that weighs the others, if the product is an attention."""
    computed = [each for each in operands if not isinstance(each, nn.Parameter)]
    for each in computed:
        axes = square_axes(each) if each.is_floating_point() else []
        values = [other for other in computed if other is not each]
        has_values = axes and any(each.shape[axes[0]] in other.shape for other in values)
        if has_values and each.min() >= 0 and each.frac().any():  # a mask has only whole numbers
            return each
    return None


@dataclass
class Product:
    """One multiplication of attention weights with values."""

    weights: Tensor
    with_ones: Callable[[], Tensor] | None  # computes it again, with 1 for every value

    def maps(self) -> Tensor:
        square = self.weights.detach().movedim(square_axes(self.weights), [-2, -1])
        return square.reshape(-1, *square.shape[-2:])


class AttentionWatch(TorchFunctionMode):
    """Calls `on_attention` with the result of each attention, and goes on with what it returns."""

    is_active = True

    def on_attention(self, result: Tensor, product: Product | None) -> Tensor:
        raise NotImplementedError

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not self.is_active:
            return result
        name = getattr(func, "__name__", "").strip("_")
        if name == FUSED:
            return self.on_attention(result, None)
        if name not in PRODUCTS or not isinstance(result, Tensor):
            return result
        operands = [each for each in tree_leaves(args) if isinstance(each, Tensor)]
        is_elementwise = name in ("mul", "rmul")
        # Attention written with `*` and `sum` broadcasts both the weights and the values.
        if is_elementwise and any(each.numel() == result.numel() for each in operands):
            return result
        if (weights := weights_among(operands)) is None:
            return result

        def with_ones() -> Tensor:
            ones = tree_map_only(Tensor, lambda t: t if t is weights else torch.ones_like(t), args)
            return func(*ones)

        return self.on_attention(result, Product(weights, None if is_elementwise else with_ones))


class Recording(AttentionWatch):
    def __init__(self) -> None:
        super().__init__()
        self.products: list[Product] = []
        self.summed: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "sum":
            self.summed += args[:1]
        return super().__torch_function__(func, types, args, kwargs)

    def on_attention(self, result: Tensor, product: Product | None) -> Tensor:
        self.products += [product] if product else []
        return result

    def fault_of(self, product: Product) -> str | None:
        """Say why a product is not a weighted mean of the values, if it is not."""
        if not any((product.maps().sum(axis) - 1).abs().max() < 1e-3 for axis in (-1, -2)):
            is_divided_later = any(product.weights is each for each in self.summed)
            return None if is_divided_later else NOT_NORMALISED
        if product.with_ones and product.with_ones().std() > 1e-3:
            return "the attention weights sum to 1 over the queries, and not over the keys"
        return None


class Muted(AttentionWatch):
    def on_attention(self, result: Tensor, product: Product | None) -> Tensor:
        return result * 0


class TrainingWatch(AttentionWatch):
    """Notices whether a parameter on which some attention depends has changed."""

    def __init__(self) -> None:
        super().__init__()
        self.first_values: dict[Tensor, Tensor] = {}

    def has_trained(self) -> bool:
        return any(not torch.equal(*pair) for pair in self.first_values.items())

    def on_attention(self, result: Tensor, product: Product | None) -> Tensor:
        for parameter in parameters_behind(result):
            if parameter not in self.first_values:
                self.first_values[parameter] = parameter.detach().clone()
        self.is_active = not self.has_trained()
        return result


def parameters_behind(tensor: Tensor) -> Iterator[Tensor]:
    waiting, seen = [tensor.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


@cache
def shuffled_order(count: int) -> Tensor:
    with torch.inference_mode(False):
        return torch.randperm(count, generator=torch.Generator().manual_seed(0))


def shuffled(tensor: Tensor) -> Tensor:
    """Put a tensor's numbers in another order, which keeps their size and loses their meaning."""
    return tensor.detach().flatten()[shuffled_order(tensor.numel())].view(tensor.shape)


class ShuffledParameters(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") != "__get__":  # such as `.shape`
            args, kwargs = tree_map_only(nn.Parameter, shuffled, (args, kwargs))
        elif func.__self__.__name__ in ("T", "mT", "data"):
            args = tree_map_only(nn.Parameter, shuffled, args)
        return func(*args, **(kwargs or {}))


def attention_in(call: Callable[[], Tensor]) -> dict[str, Any]:
    """Call a model, and report its attention `maps`, each square, and the `fault` in them, if any.

    Choose sizes in which the length is the largest number that occurs twice in a shape.
    """
    with Recording() as recording:
        result = call()
    with Muted():
        is_used = not torch.allclose(call(), result)
    if not recording.products or not is_used:
        return {"maps": [], "fault": NO_ATTENTION}
    return {
        "maps": [each for product in recording.products for each in product.maps()],
        "fault": next(filter(None, map(recording.fault_of, recording.products)), None),
    }


def fit_and_predict(
    fit: Callable[[], Any], predict: Callable[[Any, int | None], list[Any]], few: int | None = None
) -> dict[str, Any]:
    """Run a training function, and test that a Transformer that it trained makes the predictions.

    `predict(fitted, count)` returns a list with the predictions for the first `count` examples, or
    for all. The result has the `predictions`, the `fault` if there is one, and the predictions for
    the first `few` examples with `shuffled` parameters, or None if those cannot be computed. They
    must be much worse, which the verdict can tell.
    """
    with TrainingWatch() as training:
        fitted = fit()
    predictions = predict(fitted, None)
    usual = predict(fitted, few) if few else predictions
    muted = ruined = None
    with suppress(Exception), Muted():
        muted = predict(fitted, few)
    with suppress(Exception), ShuffledParameters():
        ruined = predict(fitted, few)
    is_trained = not training.is_active or training.has_trained()
    fault = NO_ATTENTION if muted == usual else None if is_trained else NOT_TRAINED
    return {"predictions": predictions, "fault": fault, "shuffled": ruined}
