"""The pages for people. They hold no scripts, and whatever a student wrote is escaped."""

import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports.cells import number
from course_lib.grading.reports.records import file_stem
from course_lib.grading.reports.standing import Standing
from course_lib.notebooks.notices import as_html


@cache
def templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "n": number,
        "stem": file_stem,
        "code": lambda text: Markup(as_html(text)),
    }
    return environment


def feedback(homework: Homework, row: Standing) -> str:
    return templates().get_template("feedback.html").render(homework=homework, row=row)


def class_report(homework: Homework, rows: Sequence[Standing], warnings: Sequence[str]) -> str:
    questions = []
    for name, points in homework.points_by_question().items():
        scores = [row.scores[name] for row in rows if name in row.scores]
        wrong = [
            m for row in rows for m in row.result.marks if m.name == name and m.status != "correct"
        ]
        mistakes = Counter(
            hint for mark in wrong for hint in mark.hints or [f"({mark.status}, no known mistake)"]
        )
        mean = round(statistics.fmean(scores), 2) if scores else None
        questions.append(
            {
                "name": name,
                "points": points,
                "mean": mean,
                "count": len(scores),
                "scores": sorted(Counter(scores).items(), reverse=True),
                "mistakes": mistakes.most_common(5),
            }
        )
    return (
        templates()
        .get_template("report.html")
        .render(
            homework=homework,
            rows=rows,
            warnings=warnings,
            questions=questions,
            statuses=Counter(row.result.status for row in rows).most_common(),
            isolation=sorted({row.result.isolation for row in rows if row.result.isolation}),
        )
    )
