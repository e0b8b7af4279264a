"""A results folder of made-up records, for tests of what is made from them."""

import csv

from course_lib.files import course_root
from course_lib.grading.intake.submissions import on_platform
from course_lib.grading.reports.writing import Policy, check_inputs, write_reports
from course_lib.grading.result import Mark, Result
from course_lib.grading.store import records


def hand_in(out, name, double=2, flags=(), homework="toy", shown=None, measures=None, **fields):
    """`name` is a file's, as in a download."""
    known = on_platform([name]) or {"name": name, "id": None, "platform": None}
    student = known.get("student") or "_".join(filter(None, [known["name"], known["id"]]))
    marks = [Mark("double", 2, "wrong", double), Mark("normalise", 4, "correct", 4)]
    marks[1].measures = measures or {}
    result = Result(student, "graded", marks, {"why": f"Says {student}."})
    result.shown = shown or {}
    for flag in flags:
        result.flag(flag)
    about = {
        "content": f"work {double}",
        "platform": known["platform"],
        "late": bool(known.get("late")),
    }
    records.save(
        records.Record(homework, result, known["name"], known["id"], **about | fields), out
    )


def report(toy, out, forget=False, **policy):
    """Returns the warnings, as one text."""
    check_inputs(toy, out, Policy(**policy), forget=forget)
    found = records.load_all(out, toy.name)
    return "\n".join(write_reports(toy, found, out, Policy(**policy), forget=forget)[1])


def documented_rules():
    page = (course_root() / "docs/grading-reference.md").read_text(encoding="utf-8")
    return page.split("```toml course.toml")[1].split("```")[0]


def lines_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def save_lines(path, lines, **dialect):
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, **dialect).writerows(lines)
    return path


def put(path, text):
    path.write_text(text, encoding="utf-8")
    return path
