"""A student's final score: the grader's marks, then the instructor's, then any late penalty."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from course_lib.grading.execution.marking import Result
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports.records import Record
from course_lib.grading.reports.sheets import Entry, key_of, parse_time, version_of


@dataclass
class Standing:
    student: str
    result: Result
    scores: dict[str, float] = field(default_factory=dict)  # by question; none if not marked
    comments: dict[str, str] = field(default_factory=dict)  # the instructor's; "" is the whole
    score: float | None = None
    max_score: float = 0.0  # a written answer counts here once it has been marked
    late: bool = False
    penalty: float = 0.0


def students_called(name: str, records: Mapping[str, Record]) -> list[str]:
    """The platform's number decides, since a roster and a download spell a name differently."""
    if name in records:
        return [name]
    return [
        student
        for student, record in records.items()
        if name.casefold() in (student.casefold(), record.name.casefold())
        or name.rpartition("_")[2] == record.platform_id
    ]


def standings(
    homework: Homework,
    records: Mapping[str, Record],
    written: Mapping[tuple[str, str], Entry],
    overrides: Sequence[Entry],
    due: datetime | None,
    late_penalty: float,
) -> tuple[list[Standing], list[str]]:
    own: dict[str, list[Entry]] = {student: [] for student in records}
    warnings = []
    for entry in overrides:
        name = entry.cells["student"]
        found = students_called(name, records)
        if len(found) == 1:
            own[found[0]].append(entry)
        else:
            warnings.append(
                f"overrides.csv, line {entry.line}, was not applied: '{name}' matches {len(found)}"
                " students. Spell it as gradebook.csv does."
            )
    rows = [
        standing(homework, records[s], written, own[s], due, late_penalty) for s in sorted(records)
    ]
    waiting = sum(name not in row.scores for row in rows for name in row.result.written)
    if waiting:
        warnings.append(
            f"Written answers not yet marked: {waiting}. Enter scores in written.csv, and run this"
            " again."
        )
    if due and not any(record.handed_in_at for record in records.values()):
        warnings.append("--due had no effect, since no submission has a timestamp.txt.")
    return rows, warnings


def standing(
    homework: Homework,
    record: Record,
    written: Mapping[tuple[str, str], Entry],
    overrides: Sequence[Entry],
    due: datetime | None,
    late_penalty: float,
) -> Standing:
    result = copy.deepcopy(record.result)
    row = Standing(result.student, result, {mark.name: mark.score for mark in result.marks})
    for name, text in result.written.items():
        entry = written.get((name, key_of(row.student)))
        if entry is not None and entry.score is not None:
            row.scores[name], row.comments[name] = entry.score, entry.cells["comment"]
            if entry.cells["version"].lower() not in ("", version_of(text)):
                result.flag(
                    f"{name} has changed since it was marked: mark it again, and clear its"
                    " `version`."
                )

    handed_in = parse_time(record.handed_in_at) if record.handed_in_at else None
    row.late = record.late or bool(due and handed_in and handed_in > due)
    total = None
    for entry in overrides:
        question = entry.cells["question"]
        if entry.extension:
            row.late = handed_in is not None and handed_in > entry.extension
        if entry.score is not None or entry.cells["comment"]:
            row.comments[question] = entry.cells["comment"] or "Set by your instructor."
        if entry.score is not None and question:
            row.scores[question] = entry.score
        elif entry.score is not None:
            total = entry.score

    counted = {question.name for question in homework.questions} | row.scores.keys()
    row.max_score = sum(
        points for name, points in homework.points_by_question().items() if name in counted
    )
    if total is not None:  # final: no penalty comes off it
        row.score, row.max_score, result.status = total, homework.points(), "graded"
    elif counted <= row.scores.keys():
        row.penalty = round(sum(row.scores.values()) * late_penalty / 100, 2) if row.late else 0.0
        row.score = round(sum(row.scores.values()) - row.penalty, 2)
    return row
