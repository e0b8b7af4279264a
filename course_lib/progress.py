"""Progress bars, in a terminal or a notebook. They are erased when the work ends."""

import builtins
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

# Set when nobody is watching: under `course run`, the tests and the grader.
UNATTENDED = "COURSE_UNATTENDED"


def progress(items: Sequence[Item], label: str) -> Iterable[Item]:
    """Iterate over the items with a progress bar."""
    return progress_bar(label, iterable=items)


def progress_bar(label: str, **options: Any) -> tqdm:
    """Make a tqdm bar. It appears after a second, so that quick work does not flicker."""
    # Jupyter shows stderr as a warning, and tqdm would take it for a log file and stay silent.
    in_notebook = hasattr(builtins, "get_ipython")
    stream = sys.stdout if in_notebook else sys.stderr
    hidden = bool(os.environ.get(UNATTENDED)) or not (in_notebook or stream.isatty())
    return tqdm(desc=label, file=stream, disable=hidden, leave=False, delay=1, **options)
