"""Finds the checks of the lectures' exercises, in `notebooks/exercises/NN_name.py`.

Each such file has a list `QUESTIONS`. The worked solutions are in the notebooks.
"""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.questions.question import Question
from course_lib.notebooks.lectures import exercise_files


def read_exercises(path: Path) -> dict[str, Question]:
    """Import one lecture's file, again if it was edited, and return its questions by name."""
    name = f"_exercises_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        # `inspect` finds a probe's source through its module.
        module = sys.modules[name] = module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    questions = getattr(sys.modules[name], "QUESTIONS", None)
    if not isinstance(questions, list) or not all(isinstance(q, Question) for q in questions):
        raise CourseError(f"{path} must define QUESTIONS, a list of `Question`s.")
    return {question.name: question for question in questions}


def find_exercise(name: str, beside: Path | None = None) -> Question:
    """Return the exercise of that name, from the course or from `beside`/exercises."""
    paths = exercise_files(".py", beside)
    # Importing only the likely files is faster, and a fault in one lecture spares the others.
    likely = [path for path in paths if name.encode() in path.read_bytes()]
    found = [path for path in likely or paths if name in read_exercises(path)]
    if not found:
        raise CourseError(
            f"No file in exercises/ has the exercise '{name}': check the name's spelling, and that"
            " its lecture has been released."
        )
    if len(found) > 1:
        raise CourseError(
            f"{found[0].name} and {found[1].name} both have an exercise '{name}': rename one."
        )
    return read_exercises(found[0])[name]


class Exercises(Mapping[str, Question]):
    """Every exercise of the course by its name, for a homework that gives credit for them."""

    def __getitem__(self, name: str) -> Question:
        return find_exercise(name)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        return (name for path in exercise_files(".py") for name in read_exercises(path))

    def __len__(self) -> int:
        return sum(1 for _ in self)


EXERCISES = Exercises()
