"""Swapping a faster implementation into a module for a while, so that layers stay plain."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeGuard, TypeVar

from torch import nn

Kind = TypeVar("Kind", bound=nn.Module)
Override = tuple[nn.Module, str, Any]  # a module, an attribute's name, and its temporary value


@contextmanager
def overridden(overrides: Iterable[Override]) -> Iterator[None]:
    earlier = []
    try:
        for module, name, value in overrides:
            earlier.append((vars(module), name, vars(module).get(name)))
            vars(module)[name] = value
        yield
    finally:
        for attributes, name, value in reversed(earlier):
            if value is None:
                del attributes[name]
            else:
                attributes[name] = value


def is_plain(module: nn.Module, kind: type[Kind]) -> TypeGuard[Kind]:
    """Neither a subclass nor patched: either could compute something else."""
    return type(module) is kind and "forward" not in vars(module)


def is_untouched(model: nn.Module) -> bool:
    """Whether the model has only the library's layers and torch's, with no hook and no patch."""
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False
    return all(
        type(part).__module__.startswith(("course_lib.", "torch.nn."))
        and not (part._forward_hooks or part._forward_pre_hooks)
        and not {"forward", "update_cache"} & vars(part).keys()
        for part in model.modules()
    )
