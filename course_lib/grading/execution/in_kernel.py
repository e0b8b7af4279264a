"""What the grader calls inside the student's kernel."""

import __future__

import ast
import copy
import os
import sys
from pathlib import Path
from typing import Any

from IPython import get_ipython

from course_lib.files import write_atomically
from course_lib.grading.execution.kernel_shims import install_shims, nothing
from course_lib.grading.intake.dependencies import BRANCHES, IMPORTS, binds, magic_in
from course_lib.grading.questions import serialization
from course_lib.grading.questions.error_causes import ANY_NAME, classify_error
from course_lib.grading.questions.probe import run_probe
from course_lib.grading.result import Cause

MODULE = f"__import__('sys').modules[{__name__!r}]"  # works whatever a cell did to its names
GUARDED = f"""\
try:
    pass
except BaseException:
    {MODULE}.note_failure({{names!r}})
"""

never_defined: dict[str, Cause] = {}  # the names that failed statements would have bound
first_names: dict[str, Any] = {}


class EachStatementAlone(ast.NodeTransformer):
    """A line that works only at home, such as `input()`, must not cost the rest of a cell."""

    def visit_Module(self, module: ast.Module) -> ast.Module:
        statements, module.body = module.body, []
        for statement in (part for whole in statements for part in one_import_each(whole)):
            if getattr(statement, "module", None) != "__future__":
                names = list(binds(statement))
                # A name may also stay unset without an error, in a branch that is not taken here.
                may_stay_unset = (
                    isinstance(statement, BRANCHES)
                    or magic_in(getattr(statement, "value", statement)) == "store"
                )
                for name in names if may_stay_unset else ():
                    never_defined.setdefault(name, Cause.FAILED_STATEMENT)
                guard: Any = ast.parse(GUARDED.format(names=names)).body[0]
                guard.body, statement = [statement], guard
            module.body.append(statement)
        return module


def one_import_each(statement: ast.stmt) -> list[ast.stmt]:
    if not isinstance(statement, IMPORTS):
        return [statement]
    parts = [copy.copy(statement) for _ in statement.names]
    for part, name in zip(parts, statement.names, strict=True):
        part.names = [name]
    return list(parts)


def note_failure(names: list[str]) -> None:
    error = sys.exception()
    assert error is not None
    # A skipped question is no fault of the machine. The subclass that `input()` raises is one.
    if type(error) is not NotImplementedError:
        cause = classify_error(error, never_defined) or Cause.FAILED_STATEMENT
        never_defined.update(dict.fromkeys(names, cause))
    get_ipython().showtraceback(exception_only=True)


def prepare(shell: Any, folder: str = ".", gpu: bool = False) -> None:
    """Set up a kernel for our own kind of homework, in which an error costs only its statement."""
    enter(folder)
    install_shims(shell, gpu=gpu)
    shell.user_ns["check"] = nothing  # the visible checks are not run again
    # A type hint from a package that is not installed must not cost the function.
    shell.compile.flags |= __future__.annotations.compiler_flag
    shell.ast_transformers.append(EachStatementAlone())
    first_names.update(shell.user_ns)


def prepare_nbgrader(shell: Any, folder: str, gpu: bool, environment: dict[str, str]) -> None:
    """Set up a kernel as nbgrader does: an error ends its cell, and a figure becomes an output."""
    enter(folder)
    timeit = shell.find_line_magic("timeit")  # a test may use the result of `%timeit -o`
    install_shims(shell, gpu=gpu)
    shell.register_magic_function(timeit, "line", "timeit")
    os.environ.update(environment, MPLBACKEND="module://matplotlib_inline.backend_inline")
    if "matplotlib.pyplot" in sys.modules:  # the fork server has imported it already
        shell.enable_matplotlib("inline")


def enter(folder: str) -> None:
    """Change to the notebook's `folder`, and make all modules that were handed in importable."""
    own = Path(folder).resolve()
    folders = {path.parent.resolve() for path in Path().rglob("*.py")} | {Path.cwd()}
    sys.path += map(str, sorted(folders, key=lambda path: (not path.is_relative_to(own), path)))
    os.chdir(folder)


def forget_names() -> None:
    names = get_ipython().user_ns
    names.clear()
    names.update(first_names)
    never_defined.clear()


def answer_request(
    request_file: str, reply_file: str, namespace: dict[str, Any] | None = None
) -> None:
    """Call the student's answer on the cases in `request_file`, and write the reply."""
    namespace = get_ipython().user_ns if namespace is None else namespace
    request = serialization.decode(Path(request_file).read_bytes())
    if (name := request["name"]) in namespace:
        reply = run_probe(request, namespace[name], never_defined)
    else:
        cause = never_defined.get(name) or never_defined.get(ANY_NAME)
        reply = {"undefined": True, "error_causes": [cause] if cause else []}
    write_atomically(Path(reply_file), serialization.encode(reply))
