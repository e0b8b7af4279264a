"""Runs at the start of each kernel of `course lab`, and explains a NameError after a break.

A notebook shows its saved outputs, so it looks as if it had been run.
"""

from typing import Any


def install_name_error_hint() -> None:
    import os
    import runpy
    import sys

    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if users_file := os.environ.get("COURSE_USERS_STARTUP"):
        namespace = shell.user_ns if shell else vars(sys.modules["__main__"])
        namespace.update(runpy.run_path(users_file, run_name="__main__"))
    if shell is None:  # a plain Python in one of JupyterLab's terminals
        return

    def explain(result: Any) -> None:
        if type(result.error_in_exec) is NameError:
            from course_lib.notebooks.notices import Notice

            lines = [
                "If you have just opened this notebook, the outputs that you see were saved"
                " earlier, and the kernel knows nothing yet.",
                "Select this cell, and choose Run > Run All Above Selected Cell. If the error"
                " stays, check the name's spelling.",
            ]
            Notice("warning", "Have the cells above been run?", lines).show()

    shell.events.register("post_run_cell", explain)


if __name__ == "__main__":
    install_name_error_hint()
    del install_name_error_hint
