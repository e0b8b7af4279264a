"""A progress bar that leaves nothing behind in a notebook."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

# Set when nobody is watching: under `course run`, the tests and the grader.
UNATTENDED = "COURSE_UNATTENDED"


def progress(items: Sequence[Item], label: str) -> Iterator[Item]:
    """Appears after a second, so that quick work does not flicker."""
    if os.environ.get(UNATTENDED):
        yield from items
    elif in_a_notebook():
        line = NotebookLine()
        try:
            yield from tqdm(
                items, label, file=line, delay=1, mininterval=0.5, ncols=90, ascii=False
            )
        finally:
            line.erase()
    else:
        yield from tqdm(items, label, leave=False, delay=1, disable=None)


def in_a_notebook() -> bool:
    """The grader imports ipykernel too, without running in one."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookLine:
    """A file for tqdm that rewrites one output in place. It needs no widget extension."""

    def __init__(self) -> None:
        self.handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        bundle = {"text/plain": text.strip()}
        if self.handle is None and text.strip():
            self.handle = display(bundle, raw=True, display_id=True)
        elif text.strip():
            self.handle.update(bundle, raw=True)

    def flush(self) -> None:
        """Each write is shown at once."""

    def erase(self) -> None:
        if self.handle is not None:
            self.handle.update({"text/plain": ""}, raw=True)
