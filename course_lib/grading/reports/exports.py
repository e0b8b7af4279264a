"""The results for other programs: a spreadsheet, a CI server, a terminal."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Mark, reasons
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.spreadsheets import as_csv, number

NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def describe(mark: Mark) -> list[str]:
    return [
        f"{mark.name}: {mark.score:g} of {mark.points:g}",
        *(f"    {line}" for line in reasons(mark) or mark.measured()),
    ]


def gradebook(homework: Outline, grades: Sequence[FinalGrade]) -> str:
    names = list(homework.points_by_question())
    lateness = ["late", "penalty", "hours_late", "days_late"]
    lines = [["student", "status", "score", "max_score", *names, *lateness]]
    for grade in grades:
        scores = [grade.score, grade.max_score, *(grade.scores.get(name) for name in names)]
        lines.append(
            [
                grade.student,
                grade.result.status,
                *map(number, scores),
                "yes" * grade.lateness.is_late,
                number(grade.penalty or None),
                number(grade.lateness.hours),
                number(grade.lateness.days or None),
            ]
        )
    return as_csv(lines)


def junit(homework: str, grades: Sequence[FinalGrade]) -> str:
    """Write JUnit XML, with a suite for each student and a case for each code question."""
    root = ElementTree.Element("testsuites", name=homework)
    for grade in grades:
        suite = ElementTree.SubElement(root, "testsuite", name=grade.student)
        marks = [m for m in grade.result.marks if not grade.left_out & {"", m.name}]
        for mark in marks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=grade.student, name=mark.name
            )
            if (score := grade.scores[mark.name]) < mark.points:
                failure = ElementTree.SubElement(
                    case, "failure", message=f"{score:g} of {mark.points:g}"
                )
                failure.text = "\n".join(reasons(mark))
        if not marks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=grade.student, name="submission"
            )
            is_skipped = grade.result.marks or grade.result.status in ("missing", "excused")
            kind = "skipped" if is_skipped else "error"
            problem = ElementTree.SubElement(case, kind, message=grade.result.status)
            problem.text = "\n".join(grade.result.notes + grade.result.flags)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        element.attrib |= {
            name: str(len(element.findall(f".//{tag}"))) for name, tag in counted.items()
        }
    return NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode")) + "\n"
