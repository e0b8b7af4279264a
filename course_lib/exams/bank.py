"""Reads the question bank: folders with a Python file for each lecture."""

import difflib
import re
import runpy
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.exams.problem import Question
from course_lib.files import course_root

Bank = dict[str, Question]


def bank_folders(private: Sequence[Path]) -> list[Path]:
    """List the course's own bank, if this copy has it, and then the instructor's folders."""
    own = course_root() / "instructor" / "bank"
    for folder in private:
        if not folder.is_dir():
            raise CourseError(f"--bank {folder} is no folder: give the one with your questions.")
    folders = list(dict.fromkeys(f.resolve() for f in (own, *private) if f.is_dir()))
    if not folders:
        raise CourseError(
            "This copy of the course has no instructor/bank: use the instructors' repository, or"
            " give a folder of questions with --bank."
        )
    return folders


def read_bank(folders: Sequence[Path]) -> Bank:
    bank: Bank = {}
    for folder in folders:
        if not (paths := sorted(folder.glob("[!_.]*.py"))):
            raise CourseError(f"{folder} has no questions: add a file such as 01_attention.py.")
        for path in paths:
            for question in read_questions(path):
                if question.name in bank:
                    raise CourseError(f"{path} repeats the question {question.name}: rename it.")
                bank[question.name] = question
    return dict(sorted(bank.items(), key=lambda item: item[1].lecture))


def read_questions(path: Path) -> list[Question]:
    if not re.match(r"\d\d(?!\d)", path.name):
        raise CourseError(f"{path} must begin with its lecture's two digits, as 01_attention.py.")
    try:
        defined = runpy.run_path(str(path)).values()
    except Exception as error:
        raise CourseError(f"{describe_error(error, str(path))}: correct it.") from error
    found = [replace(each, lecture=path.name[:2]) for each in defined if isinstance(each, Question)]
    if not found:
        raise CourseError(f"{path} has no question: put @question(minutes=5) above a function.")
    return found


def describe_error(error: Exception, filename: str) -> str:
    """Say in one line what went wrong in an author's file, and where."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    place = f"{filename}, line {lines[-1]}," if lines else filename
    return f"{place} raised {type(error).__name__} ({' '.join(str(error).split())})"


def named_questions(bank: Bank, names: str) -> list[Question]:
    """Look up the questions in a list with commas, and keep its order."""
    wanted = [name for name in re.split(r"[,\s]+", names) if name]
    for name in wanted or [names]:
        if name not in bank:
            similar = difflib.get_close_matches(name, bank, 1)
            remedy = f"did you mean {similar[0]}?" if similar else "`course exam --list` has all."
            raise CourseError(f"The bank has no question '{name}': {remedy}")
        if wanted.count(name) > 1:
            raise CourseError(f"--questions has {name} twice: name each question once.")
    return [bank[name] for name in wanted]
