"""Noticing a call to a forbidden function, under whatever name the caller knows it."""

import inspect
import pkgutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from torch.overrides import TorchFunctionMode


class OperatorWatch(TorchFunctionMode):
    """Sees torch's compiled operators, whether reached as functions, methods or `torch.ops`."""

    def __init__(self, operators: dict[str, str], called: set[str]) -> None:
        super().__init__()
        self.operators, self.called = operators, called

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").split(".")[0].rstrip("_")
        if name in self.operators:
            self.called.add(self.operators[name])
        return func(*args, **(kwargs or {}))


@contextmanager
def watch(forbidden: Sequence[str]) -> Iterator[set[str]]:
    """Yields the set of forbidden names that the block goes on to call."""
    called: set[str] = set()
    if not forbidden:
        yield called
        return

    code: dict[CodeType, str] = {}
    operators: dict[str, str] = {}
    for name in forbidden:
        target = pkgutil.resolve_name(name)
        if inspect.isclass(target):
            target = getattr(target, "forward", target.__init__)
        target = inspect.unwrap(target)
        if inspect.isfunction(target):
            code[target.__code__] = name
        if name.startswith("torch.") and target.__name__ not in ("forward", "__init__"):
            operators[target.__name__.rstrip("_")] = name

    def on_event(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call" and frame.f_code in code:
            called.add(code[frame.f_code])
        # The watch above is off while one of torch's own functions runs; this sees inside them.
        elif event == "c_call" and argument.__name__ in operators:
            from_torch = (argument.__module__ or "").startswith("torch")
            called.update([operators[argument.__name__]] if from_torch else [])

    previous = sys.getprofile()
    with OperatorWatch(operators, called):
        sys.setprofile(on_event)
        threading.setprofile(on_event)
        try:
            yield called
        finally:
            sys.setprofile(previous)
            threading.setprofile(None)
