"""Showing that a model written in a lecture equals the library's."""

import copy
import math
from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def randomised(model: Model) -> Model:
    """A copy on the CPU, in eval mode. Gains of 1 and biases of 0 would hide mistakes."""
    model = copy.deepcopy(model).cpu().eval().requires_grad_(False)
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    return model


def copy_weights(source: nn.Module, target: Model, names: Mapping[str, str] | None = None) -> Model:
    """`target` gets every weight, and the device. `names` rewrites how the weights' names begin."""
    weights = {}
    for name, tensor in source.state_dict().items():
        old = next((start for start in names or {} if name.startswith(start)), "")
        weights[(names or {}).get(old, "") + name.removeprefix(old)] = tensor
    target.load_state_dict(weights)
    return target.to(next(source.parameters()).device).eval()


def largest_difference(a: Tensor, b: Tensor) -> float:
    """Return the largest absolute difference. A NaN counts as infinite, since `max` can skip it."""
    if a.shape != b.shape:
        raise ValueError(f"The shapes differ: {tuple(a.shape)} and {tuple(b.shape)}.")
    largest = float(torch.sub(a.detach().cpu(), b.detach().cpu()).abs().max())
    return math.inf if math.isnan(largest) else largest
