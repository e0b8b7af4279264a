"""Telling an error that this machine may have caused from an error in the answer."""

import errno
import re
import traceback
from collections.abc import Mapping

from course_lib.grading.flags import Cause

ANY_NAME = "*"  # what a failed `import *` or `%run` would have defined
RAISED_INSIDE = {
    Cause.NO_GPU: r"torch\.(cuda|mps|xpu|accelerator)\b",
    Cause.NO_COMPILER: r"torch\.(_inductor|utils\.cpp_extension)\b|triton|numba|Cython",
}
GPU = re.compile(r"\b(cuda|mps)\b", re.IGNORECASE)


def obstacle(error: BaseException, never_defined: Mapping[str, Cause]) -> Cause | None:
    """`never_defined` has the names that a failed statement would have bound."""
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    for cause, pattern in RAISED_INSIDE.items():
        if any(re.match(pattern, str(module)) for module in modules):
            return cause
    match error:
        case NameError(name=str(name)):
            return never_defined.get(name) or never_defined.get(ANY_NAME)
        case ImportError():
            return Cause.NO_PACKAGE
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Cause.FULL_DISK
        case FileNotFoundError():
            return Cause.NO_FILE
        case OSError():
            return Cause.JAIL
        case MemoryError():
            return Cause.LIMIT
        case RuntimeError() if "DefaultCPUAllocator" in str(error):  # torch has no type for it
            return Cause.LIMIT
        case RuntimeError() | AssertionError() if GPU.search(str(error)):
            return Cause.NO_GPU
    return obstacle(error.__cause__, never_defined) if error.__cause__ else None
