"""The pages for people. Whatever a student wrote is escaped, and only our one script can run."""

import base64
import hashlib
import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from course_lib.grading.manual import markup
from course_lib.grading.questions.outline import Outline
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.names import comparable
from course_lib.grading.store.records import file_stem
from course_lib.grading.store.settings import Policy
from course_lib.notebooks.notices import as_html
from course_lib.spreadsheets import number

TEMPLATES = Path(__file__).with_name("templates")
WITHOUT_A_HINT = {
    "wrong": "Wrong, in a way that no hint describes.",
    "unanswered": "Not answered.",
    "no reply": "Did not finish.",
    "forbidden": "Called a forbidden function.",
}


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "n": number,
        "stem": file_stem,
        "code": lambda text: Markup(as_html(text)),
        "markdown": markup.markdown,
        "comment": markup.comment,
        "other_name": other_name,
        "parts": markup.as_html,
        "statement": lru_cache(200)(partial(markup.markdown, links=True)),
        "python": markup.python,
    }
    environment.globals["python_style"] = markup.python_style()
    return environment


def other_name(grade: FinalGrade) -> str:
    """Return what the gradebook's name for a student adds to their own: a login, or an ID."""
    if comparable(grade.student) == comparable(grade.row.name):
        return ""
    return grade.student.removeprefix(f"{grade.row.name}_")


def feedback(homework: Outline, grade: FinalGrade) -> str:
    return templates().get_template("feedback.html").render(homework=homework, grade=grade)


def measured_columns(grades: Sequence[FinalGrade]) -> list[dict[str, Any]]:
    """Collect what the grader measured for questions with bands, such as each student's loss."""
    found: dict[tuple[str, str], dict[str, float]] = {}
    for grade in grades:
        for mark in grade.result.marks:
            for situation, value in mark.measures.items():
                found.setdefault((mark.name, situation), {})[grade.student] = value
    return [
        {
            "name": name,
            "situation": situation,
            "title": f"{name}: {situation}",
            "by_student": values,
            "median": statistics.median(values.values()),
        }
        for (name, situation), values in found.items()
    ]


def class_report(
    homework: Outline,
    grades: Sequence[FinalGrade],
    warnings: Sequence[str],
    policy: Policy,
    moves: Sequence[str],
) -> str:
    """Render report.html."""
    script = (TEMPLATES / "sort.js").read_text(encoding="utf-8")
    questions = []
    for name, points in homework.points_by_question().items():
        scores = [grade.scores[name] for grade in grades if name in grade.scores]
        wrong = [
            m
            for grade in grades
            for m in grade.result.marks
            if m.name == name and m.status != "correct"
        ]
        mistakes = Counter(
            hint for mark in wrong for hint in mark.hints or [WITHOUT_A_HINT[mark.status]]
        )
        mean = round(statistics.fmean(scores), 2) if scores else None
        questions.append(
            {
                "name": name,
                "title": homework.items[name].title,
                "points": points,
                "mean": mean,
                "withdrawn": all(name in grade.left_out for grade in grades),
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
            grades=sorted(grades, key=lambda grade: comparable(grade.row.name)),
            settings=policy.describe(),
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            warnings=warnings,
            moves=moves,
            unjailed=sum(grade.result.isolation not in (None, "full") for grade in grades),
            questions=questions,
            measured=measured_columns(grades),
            statuses=Counter(grade.result.status for grade in grades).most_common(),
            isolation=sorted(
                {grade.result.isolation for grade in grades if grade.result.isolation}
            ),
        )
    )
