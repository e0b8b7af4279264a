"""Quizzes. They are plain HTML, so they work without scripts, and keep their answers folded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.notebooks.lectures import exercise_files
from course_lib.notebooks.notices import as_html
from course_lib.settings import read_toml


@dataclass(repr=False)
class Quiz:
    items: list[dict[str, Any]]

    def __repr__(self) -> str:
        lines = []
        for number, item in enumerate(self.items, 1):
            options = "".join(f"\n   - {option}" for option in item.get("options", ()))
            lines.append(f"{number}. {question_of(item)}{options}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        items = "".join(
            f'<li style="margin-bottom: 12px">{as_html(question_of(item))}{answers_to(item)}</li>'
            for item in self.items
        )
        return f"<p>Decide first, then open your answer.</p><ol>{items}</ol>"


def find_quiz(topic: str, beside: Path | None = None) -> Quiz:
    """Return the quiz in `exercises/NN_name.toml`, by `NN_name`, the file's `topic` or `name`."""
    paths = exercise_files(".toml", beside)
    found = [path for path in paths if path.stem == topic]
    # A topic comes before a short name: "pretraining" is lecture 10's quiz, and not 17's.
    found = found or [path for path in paths if read_toml(path).get("topic") == topic]
    found = found or [path for path in paths if path.stem[3:] == topic]
    if not found:
        names = ", ".join(path.stem for path in paths)
        raise CourseError(f"There is no quiz '{topic}' in exercises/: choose {names}.")
    if len(found) > 1:
        raise CourseError(
            f"{found[0].name} and {found[1].name} both have a quiz '{topic}': give the lecture's"
            " whole name."
        )
    return read_quiz(found[0])


def read_quiz(path: Path) -> Quiz:
    items = read_toml(path).get("quiz")
    if not items or not isinstance(items, list):
        raise CourseError(f"{path} has no quiz: begin each item with [[quiz]].")
    for number, item in enumerate(items, 1):
        if fault := fault_in(item):
            raise CourseError(f"Item {number} of {path} {fault}.")
    return Quiz(items)


def fault_in(item: dict[str, Any]) -> str | None:
    answer = item.get("answer")
    if ("statement" in item) == ("question" in item) or "why" not in item:
        return "needs a `statement` or a `question`, an `answer` and a `why`"
    if "statement" in item:
        return None if isinstance(answer, bool) else "needs the `answer` true or false"
    if "options" in item:
        return None if answer in item["options"] else "needs an `answer` that is among its options"
    return None if type(answer) in (int, float) else "needs `options`, or a number as its `answer`"


def question_of(item: dict[str, Any]) -> str:
    return item.get("question") or f"True or false? {item['statement']}"


def answers_to(item: dict[str, Any]) -> str:
    """An item has a `statement`, or a `question` with `options`, or one that asks for a number."""
    options = (True, False) if "statement" in item else item.get("options")
    if options is None:
        return folded("Show the number", f"{item['answer']:,}.", item["why"])
    return "".join(choice(item, option) for option in options)


def choice(item: dict[str, Any], answer: bool | str) -> str:
    return folded(str(answer), "✓ Right." if answer == item["answer"] else "✗ No.", item["why"])


def folded(label: str, verdict: str, why: str) -> str:
    return (
        f'<details style="margin-left: 12px"><summary style="cursor: pointer">{as_html(label)}'
        f"</summary><b>{verdict}</b> {as_html(why)}</details>"
    )
