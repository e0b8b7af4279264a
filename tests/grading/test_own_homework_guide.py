"""The page that shows an instructor how to write homework."""

import re
import shlex
import shutil

from nbformat.v4 import new_code_cell, new_markdown_cell

from course_lib.files import course_root
from course_lib.notebooks.io import read_notebook, write_notebook
from tests.grading.toy import scores_in


def test_following_the_page_gives_a_graded_question(course, tmp_path, monkeypatch):
    page = (course_root() / "docs/own-homework.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    master = tmp_path / "quiz1/quiz1.ipynb"
    for language, title, block in re.findall(r"```(\w*) ?([^\n]*)\n(.*?)```", page, re.DOTALL):
        if title == "questions.py":
            with open(tmp_path / "quiz1/questions.py", "a", encoding="utf-8") as file:
                file.write(block)
        elif title == "cell":
            notebook = read_notebook(master)
            notebook.cells.append(
                (new_code_cell if language == "python" else new_markdown_cell)(block)
            )
            write_notebook(notebook, master)
        else:
            for line in block.splitlines():
                status, _, error = course(*shlex.split(line, comments=True)[1:])
                assert status == 0, error
    assert scores_in(tmp_path / "marks") == {"quiz1": ("review", "5")}  # it is the solution
    assert (tmp_path / "class/.github/workflows/check.yml").is_file()
    assert "exists already" in course("new", "quiz1")[2]


def test_a_renamed_folder_is_told_what_its_master_must_be_called(course, tmp_path):
    shutil.copytree(course_root() / "instructor/hw1_attention", tmp_path / "week1")
    status, _, error = course("assign", tmp_path / "week1", "--out", tmp_path / "class")
    assert status == 2 and "no week1.ipynb" in error and "must share a name" in error
