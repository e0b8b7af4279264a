"""What a question's probe may import to try a student's module.

Hand-outs store their probes as source code, so these names must keep working.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from course_lib.grading.questions.layer_names import NO_BACKWARD


def load_weights(module: nn.Module, state: Mapping[str, Tensor]) -> nn.Module:
    """Load the judge's weights. The module may have buffers of its own, and second names."""
    own = module.state_dict(keep_vars=True)
    loaded = {id(own[name]): value for name, value in state.items() if name in own}
    allowed = {
        name: loaded.get(id(tensor), tensor)
        for name, tensor in own.items()
        if id(tensor) in loaded or not isinstance(tensor, nn.Parameter)
    }
    module.load_state_dict(allowed | dict(state))
    return module


def run_module(
    module: nn.Module,
    state: Mapping[str, Tensor] | None,
    inputs: Mapping[str, Any],
    *,
    backward: bool = False,
    judged: Callable[[Any], Any] = lambda result: result,
) -> Any:
    """Load the weights, if there are any, and call the module on the inputs, in their order.

    With `backward`, also report whether each parameter trains, and the gradient of each parameter
    and of each input that holds floats. `judged` selects the part of the result that counts.
    """
    if state is not None:
        load_weights(module, state)
    if not backward:
        return judged(module(*inputs.values()))
    leaves = {
        name: value.detach().requires_grad_()
        for name, value in inputs.items()
        if isinstance(value, Tensor) and value.is_floating_point()
    }
    # The module gets copies, because autograd does not let it write into a leaf.
    result = judged(module(*(leaves[n].clone() if n in leaves else v for n, v in inputs.items())))
    own = module.state_dict(keep_vars=True)
    parameters = {f"self.{name}": own[name] for name in state or ()}
    trains = {
        f"whether `{name}` trains": isinstance(tensor, nn.Parameter) and tensor.requires_grad
        for name, tensor in parameters.items()
    }
    return {"the result": result} | trains | gradients(result, parameters | leaves)


def gradients(result: Any, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Differentiate a fixed weighted sum of a tensor, or of a tuple of them, by each of `tensors`.

    A gradient that autograd does not compute counts as zero.
    """
    parts = result if isinstance(result, tuple | list) else [result]
    # A plain sum would be constant after a softmax or a norm. Small weights keep rounding small.
    loss = sum((part.flatten() * torch.arange(part.numel()).cos()).sum() / 10 for part in parts)
    found = {name: torch.zeros_like(tensor) for name, tensor in tensors.items()}
    wanted = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    if wanted and isinstance(loss, Tensor) and loss.requires_grad:
        try:
            computed = torch.autograd.grad(loss, list(wanted.values()), materialize_grads=True)
        except RuntimeError as error:
            raise RuntimeError(NO_BACKWARD) from error
        found |= dict(zip(wanted, computed, strict=True))
    return {f"the gradient of `{name}`": gradient for name, gradient in found.items()}


class NothingDetached(TorchFunctionMode):
    """Makes `detach`, `.data` and `no_grad` do nothing."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if (func.__self__.__name__ if name == "__get__" else name) in ("detach", "detach_", "data"):
            return args[0]
        with torch.enable_grad():
            return func(*args, **(kwargs or {}))


def backward_pass(
    module: nn.Module, forward: Callable[..., Any], /, **inputs: Tensor
) -> dict[str, Any]:
    """Report on the gradients of a module whose parameters have names of the student's choice.

    `forward` gets the inputs, in their order, and returns a tensor or a tuple of them. The
    gradient of a parameter is whole if it stays the same when nothing is detached.
    """
    leaves = {name: value.detach().requires_grad_() for name, value in inputs.items()}
    parameters = {f"self.{n}": p for n, p in module.named_parameters() if p.requires_grad}

    def result() -> Any:
        return forward(*(leaf.clone() for leaf in leaves.values()))

    used: set[str] = set()
    with ExitStack() as hooks:
        for name, parameter in parameters.items():
            hooks.enter_context(parameter.register_hook(partial(note_use, used, name)))
        found = list(gradients(result(), parameters | leaves).items())
    own = whole = [gradient for _, gradient in found[: len(parameters)]]
    # Code that hands a detached tensor to NumPy, or writes into one, cannot be tried in this way.
    with suppress(RuntimeError):
        with torch.enable_grad(), NothingDetached():
            output = result()
        whole = list(gradients(output, parameters).values())
    rounding = 1e-4 * max((float(gradient.norm()) for gradient in whole), default=0)
    return {
        "the number of parameters that get a gradient": sum(parameters[n].numel() for n in used),
        "whether each parameter gets its whole gradient": all(
            (a - b).norm() <= rounding for a, b in zip(own, whole, strict=True)
        ),
    } | dict(found[len(parameters) :])


def note_use(used: set[str], name: str, gradient: Tensor | None) -> None:
    if gradient is not None:
        used.add(name)
