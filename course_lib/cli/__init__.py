"""The `course` command. Nothing heavy is imported until a subcommand needs it."""

import atexit
import errno
import gc
import sys
from collections.abc import Sequence

from course_lib.cli.parser import build_parser
from course_lib.errors import CourseError

REMEDIES = {
    errno.ENOSPC: "free some space on that disk, and run this again",
    errno.EDQUOT: "free some space on that disk, and run this again",
    errno.EACCES: "close it if Excel or another program has it open, or check its permissions",
    errno.EPIPE: "the program that read the output has stopped, so this command did not finish",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 0 for success, 1 when the work ran and failed, 2 for a user's mistake."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # a Windows pipe cannot show every name
    # nbformat would otherwise spend seconds building a parser for a format that it never meets.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    atexit.register(gc.freeze)  # or Python spends a second at the end collecting torch's objects
    try:
        arguments = build_parser().parse_args(argv)
        return arguments.command(arguments)
    except CourseError as error:
        message = str(error)
    except OSError as error:
        remedy = REMEDIES.get(error.errno or 0, "check the path and its permissions")
        message = f"Cannot use {error.filename or 'a file'} ({error.strerror or error}): {remedy}."
    except KeyboardInterrupt:
        print("course: interrupted", file=sys.stderr)
        return 130
    print(f"course: {' '.join(message.splitlines())}", file=sys.stderr)
    return 2
