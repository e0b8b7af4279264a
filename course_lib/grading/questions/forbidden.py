"""Noticing a call to a forbidden function, under whatever name the caller knows it."""

import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from torch.overrides import TorchFunctionMode

from course_lib.grading.questions.siblings import is_sibling, library_name, sibling_pattern

# Masters, hand-outs and students' notebooks store these paths, so each must resolve for good.
MOVED = {
    "course_lib.layers.dot_product.masked_softmax": "course_lib.layers.multi_head.masked_softmax",
}


def resolve_forbidden(path: str) -> Any:
    """Import the function or class that a question's `forbidden=` path names."""
    return pkgutil.resolve_name(MOVED.get(path, path))


class OperatorWatch(TorchFunctionMode):
    """Sees torch's compiled operators, whether reached as functions, methods or `torch.ops`."""

    def __init__(self, on_operator: Callable[[str], None]) -> None:
        super().__init__()
        self.on_operator = on_operator
        self.seen: set[Any] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in self.seen:  # each call in here is an event for the profiler in `watch`
            self.seen.add(func)
            is_property = getattr(func, "__name__", "") == "__get__"
            named = func.__self__ if is_property else func
            self.on_operator(getattr(named, "__name__", "").split(".")[0].rstrip("_"))
        return func(*args, **(kwargs or {}))


def targets_of(forbidden: Sequence[str]) -> tuple[dict[CodeType, str], dict[str, str]]:
    """Index the forbidden names by their Python code, and by the name of their torch operator."""
    code, operators = {}, {}
    for name in forbidden:
        target = resolve_forbidden(name)
        if inspect.isclass(target):
            target = getattr(target, "forward", target.__init__)
        target = inspect.unwrap(target)
        if inspect.isfunction(target):
            code[target.__code__] = name
        if name.startswith("torch.") and target.__name__ not in ("forward", "__init__"):
            operators[target.__name__.rstrip("_")] = name
    return code, operators


@contextmanager
def watch(forbidden: Sequence[str], siblings: list[str] | None = None) -> Iterator[set[str]]:
    """Yields the set of forbidden names that the block goes on to call.

    Their siblings are added to `siblings`, in the order of their first calls.
    """
    called: set[str] = set()
    if not forbidden:
        yield called
        return
    code, operators = targets_of(forbidden)
    pattern = sibling_pattern(forbidden)
    seen: set[str] = set()
    seen_code: dict[int, CodeType] = {}  # by id, since hashing code takes longer than running it

    def note_if_sibling(name: str | None) -> None:
        if siblings is not None and name and name not in siblings and is_sibling(name, pattern):
            siblings.append(name)

    def on_operator(name: str) -> None:
        if name in operators:
            called.add(operators[name])
        elif name not in seen:
            seen.add(name)
            note_if_sibling(f"torch.{name}")

    def on_event(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call" and id(function := frame.f_code) not in seen_code:
            seen_code[id(function)] = function
            if function in code:
                called.add(code[function])
            elif function.co_flags & inspect.CO_OPTIMIZED:  # not the body of a module or a class
                module = str(frame.f_globals.get("__name__"))
                note_if_sibling(library_name(module, function.co_qualname))
        # The watch above is off while one of torch's own functions runs; this sees inside them.
        elif event == "c_call" and (argument.__module__ or "").startswith("torch"):
            on_operator(argument.__name__)

    previous = sys.getprofile()
    with OperatorWatch(on_operator):
        sys.setprofile(on_event)
        threading.setprofile(on_event)
        try:
            yield called
        finally:
            sys.setprofile(previous)
            threading.setprofile(None)
