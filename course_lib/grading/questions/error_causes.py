"""Telling an error that this machine may have caused from an error in the answer."""

import errno
import re
import traceback
from bdb import BdbQuit
from collections.abc import Mapping

from course_lib.errors import Unavailable
from course_lib.grading.result import Cause

ANY_NAME = "*"  # what a failed `import *` or `%run` would have defined
RAISED_INSIDE = {
    Cause.NO_GPU: r"torch\.(cuda|mps|xpu|accelerator)\b",
    Cause.NO_COMPILER: r"torch\.(_inductor|utils\.cpp_extension)\b|triton|numba|Cython",
    Cause.NO_FILE: r"torch\.serialization\b",
}
GPU = re.compile(r"\b(cuda|mps)\b", re.IGNORECASE)


def classify_error(error: BaseException, never_defined: Mapping[str, Cause]) -> Cause | None:
    """Name the cause of an error if the machine may be at fault, and return None if the answer is.

    `never_defined` has the names that a failed statement would have bound.
    """
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    for cause, pattern in RAISED_INSIDE.items():
        if any(re.match(pattern, str(module)) for module in modules):
            return cause
    if type(error).__name__ == "StdinNotImplementedError":  # IPython's answer to `input()`
        return Cause.JAIL
    match error:
        case UnboundLocalError():
            return None
        case AttributeError() if modules[-1:] == ["numpy"]:  # NumPy 2 removed many names
            return Cause.OTHER_VERSION
        case EOFError() | BdbQuit():
            return Cause.JAIL
        case NameError(name=str(name)):
            return never_defined.get(name) or never_defined.get(ANY_NAME)
        case ImportError():
            return Cause.NO_PACKAGE
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Cause.FULL_DISK
        case FileNotFoundError() | Unavailable():
            return Cause.NO_FILE
        case OSError():
            return Cause.JAIL
        case MemoryError():
            return Cause.LIMIT
        case RuntimeError() if "DefaultCPUAllocator" in str(error):  # torch has no type for it
            return Cause.LIMIT
        case RuntimeError() | AssertionError() if re.search(
            f"{GPU.pattern}|accelerator", str(error), re.I
        ):
            return Cause.NO_GPU
    return classify_error(error.__cause__, never_defined) if error.__cause__ else None
