"""Preparing the student's kernel, from inside it."""

import ast
import sys
from typing import Any

from course_lib.grading.questions.probe import answer_request

__all__ = ["answer_request", "prepare"]

GUARDED = """\
try:
    pass
except BaseException:
    get_ipython().showtraceback(exception_only=True)
"""


class EachStatementAlone(ast.NodeTransformer):
    """A line that works only at home, such as `input()`, must not cost the rest of a cell."""

    def visit_Module(self, module: ast.Module) -> ast.Module:
        for index, statement in enumerate(module.body):
            if getattr(statement, "module", None) != "__future__":
                guard: Any = ast.parse(GUARDED).body[0]
                guard.body = [statement]
                module.body[index] = guard
        return module


def prepare(shell: Any) -> None:
    """The visible checks are not run again, and shell lines and installers do nothing."""

    def nothing(*arguments: Any, **options: Any) -> list[str]:
        return []

    shell.system = shell.getoutput = nothing
    for magic in ("pip", "conda", "mamba", "micromamba", "uv", "matplotlib"):
        shell.register_magic_function(nothing, "line", magic)
    shell.user_ns.update(check=nothing, exit=sys.exit, quit=sys.exit)
    shell.ast_transformers.append(EachStatementAlone())
