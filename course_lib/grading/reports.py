"""What grading writes: the gradebook, each student's feedback, and the results as data."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.homework import Homework
from course_lib.grading.judge import Mark
from course_lib.grading.marking import Result
from course_lib.grading.sandbox import ISOLATION

FORMAT = 1


def describe(mark: Mark) -> list[str]:
    lines = [f"{mark.name}: {mark.score:g} of {mark.points:g}"]
    return (
        lines
        + [f"    {fault}" for fault in mark.faults]
        + [f"    Hint: {hint}" for hint in mark.hints]
    )


def feedback(homework: Homework, result: Result) -> str:
    lines = [f"{homework.name}: feedback for {result.student}", ""]
    if result.score is None:
        lines.append(f"Not marked ({result.status}). This is not a zero: talk to your instructor.")
    else:
        total = sum(mark.points for mark in result.marks)
        lines += [f"Code questions: {result.score:g} of {total:g}", ""]
        for mark in result.marks:
            lines += describe(mark)
        for name, points in homework.written().items():
            state = "your instructor marks this" if result.written.get(name) else "no answer found"
            lines.append(f"{name} (written, {points:g} more points): {state}")
    if result.notes:
        lines += ["", "About the notebook:", *(f"    {note}" for note in result.notes)]
    return "\n".join(lines) + "\n"


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a student's name or answer as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def as_csv(rows: Sequence[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([[as_text(cell) for cell in row] for row in rows])
    return text.getvalue()


def gradebook(homework: Homework, results: Sequence[Result]) -> str:
    """`score` and `max_score` cover the code. A written answer's column is left for a person."""
    names = [question.name for question in homework.questions] + list(homework.written())
    maximum = f"{sum(question.points for question in homework.questions):g}"
    rows = [["student", "status", "score", "max_score", *names]]
    for result in results:
        scores = {mark.name: f"{mark.score:g}" for mark in result.marks}
        total = "" if result.score is None else f"{result.score:g}"
        rows.append(
            [result.student, result.status, total, maximum, *(scores.get(n, "") for n in names)]
        )
    return as_csv(rows)


def write_reports(homework: Homework, results: Sequence[Result], out: Path) -> None:
    taken: set[str] = set()
    for result in results:
        name = re.sub(r"[^\w .()-]|^\.", "_", result.student)[:100]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        text = feedback(homework, result).encode("utf-8", "replace")
        write_atomically(out / "feedback" / f"{name}.txt", text)

    answers = [
        [name, r.student, r.written.get(name, "")] for name in homework.written() for r in results
    ]
    sheet = as_csv([["question", "student", "answer"], *answers])
    write_atomically(out / "written.csv", sheet.encode("utf-8-sig", "replace"))
    data = {"format": FORMAT, "homework": homework.name, "isolation": ISOLATION}
    write_atomically(
        out / "results.json", json.dumps(data | {"results": [asdict(r) for r in results]}, indent=1)
    )
    write_atomically(out / "gradebook.csv", gradebook(homework, results).encode("utf-8", "replace"))
