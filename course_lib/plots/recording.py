"""Collecting the attention weights of any model, whether or not it takes a `trace`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from course_lib.layers import MultiHeadAttention


@torch.no_grad()
def record(
    model: nn.Module, inputs: Sequence[Any], options: Mapping[str, Any]
) -> list[tuple[bool, Tensor]]:
    """Whether it was cross-attention, and its weights, for each call of an attention layer."""
    calls: list[tuple[bool, Tensor]] = []

    def ask(layer: nn.Module, given: tuple[Any, ...], named: dict[str, Any]) -> Any:
        each_head = {"average_attn_weights": False} if is_torchs(layer) else {}
        return given, named | each_head | {"need_weights": True}

    def keep(layer: nn.Module, given: tuple[Any, ...], named: dict[str, Any], output: Any) -> None:
        names = ("query", "key") if is_torchs(layer) else ("x", "context")
        passed = dict(zip(names, given, strict=False)) | named
        x, context = passed[names[0]], passed.get(names[1])
        calls.append((context is not None and not torch.equal(context, x), output[1]))

    layers = [m for m in model.modules() if isinstance(m, MultiHeadAttention) or is_torchs(m)]
    hooks = [layer.register_forward_pre_hook(ask, with_kwargs=True) for layer in layers]
    hooks += [layer.register_forward_hook(keep, with_kwargs=True) for layer in layers]
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()(*inputs, **options)
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    if not calls:
        raise ValueError(
            "The model used no attention layer of the library's or torch's: compute its weights"
            " yourself, and pass them to `view_weights`."
        )
    return calls


def is_torchs(module: nn.Module) -> bool:
    return isinstance(module, nn.MultiheadAttention)
