"""Quizzes. They are plain HTML, so they work without scripts, and keep their answers folded."""

import tomllib
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.notebooks.notices import as_html


def read_quizzes() -> dict[str, list[dict[str, Any]]]:
    return tomllib.loads(Path(__file__).with_name("quizzes.toml").read_text(encoding="utf-8"))


class Quiz:
    def __init__(self, topic: str) -> None:
        quizzes = read_quizzes()
        if topic not in quizzes:
            raise CourseError(f"There is no quiz '{topic}': choose {', '.join(quizzes)}.")
        self.items = quizzes[topic]

    def __repr__(self) -> str:
        return "\n".join(
            f"{n}. True or false? {item['statement']}" for n, item in enumerate(self.items, 1)
        )

    def _repr_html_(self) -> str:
        items = "".join(
            f'<li style="margin-bottom: 12px">{as_html(item["statement"])}'
            f"{choice(item, True)}{choice(item, False)}</li>"
            for item in self.items
        )
        return f"<p>Decide first, then open your answer.</p><ol>{items}</ol>"


def choice(item: dict[str, Any], answer: bool) -> str:
    verdict = "✓ Right." if answer == item["answer"] else "✗ No."
    return (
        f'<details style="margin-left: 12px"><summary style="cursor: pointer">{answer}</summary>'
        f"<b>{verdict}</b> {as_html(item['why'])}</details>"
    )
