"""A student's final score: the grader's marks, then the instructor's, then any late penalty."""

import copy
from collections.abc import Mapping

from course_lib.grading.manual.inputs import Inputs
from course_lib.grading.manual.lateness import lateness_of
from course_lib.grading.manual.marks import ManualMarks, assign_entries
from course_lib.grading.manual.sheets import version_of
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag, Record
from course_lib.grading.roster.gradebook import FinalGrade, GradebookRow, Lateness
from course_lib.grading.roster.matching import match_to_roster
from course_lib.grading.store.settings import Policy

# No score settles these: the mark is in doubt itself, or reaches nobody.
LASTING = {Cause.NOT_ON_ROSTER, Cause.NOT_APPLIED, Cause.CHANGED_SINCE_MARKED}


def final_grade(
    homework: Outline, row: GradebookRow, manual: ManualMarks, policy: Policy
) -> FinalGrade:
    """Combine one student's automatic marks, manual marks and late penalty."""
    result = copy.deepcopy(row.record.result)
    grade = FinalGrade(row.student, result, row, {mark.name: mark.score for mark in result.marks})
    grade.scores |= dict.fromkeys(result.blank, 0.0)
    grade.lateness = lateness_of(row, manual, policy)
    settled = add_written_marks(grade, manual) | add_overrides(grade, manual)
    leave_out_questions(grade, manual)

    total = grade.scores.pop("", None)
    points = {
        name: p for name, p in homework.points_by_question().items() if name not in grade.left_out
    }
    counted = (points.keys() - homework.written().keys()) | grade.scores.keys()
    grade.max_score = sum(p for name, p in points.items() if name in counted)
    grade.full_score = sum(points.values())
    if "" in grade.left_out or (grade.left_out and not grade.full_score):
        result.status, grade.lateness = "excused", Lateness()
        settled.add("")
    elif total is not None:  # final: it is out of all the points, and no penalty comes off it
        grade.score, grade.is_final = total, True
        grade.max_score = grade.full_score = homework.points()
    elif counted <= grade.scores.keys() and (counted or result.score is not None):
        grade.penalty = round(sum(grade.scores.values()) * grade.lateness.percent / 100, 2)
        grade.score = max(0.0, round(sum(grade.scores.values()) - grade.penalty, 2))
    else:
        for entry in (entry for entry in manual.overrides[row] if entry.score is not None):
            reason = f"{row.student} has no other marks. Give a final score, or every question's."
            manual.refuse(entry, reason)

    result.flags = [
        flag
        for flag in result.flags + row.flags
        if flag.cause in LASTING or not (settled | grade.left_out) & {"", flag.question}
    ]
    if grade.score is not None:
        result.status = "review" if result.flags else "graded"
    return grade


def add_written_marks(grade: FinalGrade, manual: ManualMarks) -> set[str]:
    """Apply written.csv to a grade. Return the questions that are marked."""
    marked = set()
    for name, text in grade.result.written.items():
        if (entry := manual.written.get((name, grade.result.student))) is None:
            continue
        grade.comments[name] = entry.cells["comment"]
        if entry.dispute:
            grade.result.flag(Flag(entry.dispute, Cause.CHANGED_SINCE_MARKED, name))
        if entry.score is not None:
            grade.scores[name] = entry.score
            marked.add(name)
            words = text.partition("\n[figure ")[0]  # the first release's sheets had no figures
            if entry.cells["version"].lower() not in ("", version_of(text), version_of(words)):
                remedy = "mark it again, and clear its `version`"
                reason = f"{name} has changed since it was marked: {remedy}."
                grade.result.flag(Flag(reason, Cause.CHANGED_SINCE_MARKED, name))
    return marked


def add_overrides(grade: FinalGrade, manual: ManualMarks) -> set[str]:
    """Apply overrides.csv to a grade. Return the questions whose flags it clears ("" for all)."""
    settled, entries = set(), manual.overrides[grade.row]
    for entry in entries:
        question = entry.cells["question"]
        comments = [grade.comments.get(question), entry.cells["comment"]]
        grade.comments[question] = " ".join(dict.fromkeys(filter(None, comments)))
        if entry.score is not None:
            grade.scores[question] = entry.score
        if entry.dispute:
            grade.result.flag(Flag(entry.dispute, Cause.CHANGED_SINCE_MARKED, question or None))
        if entry.where in manual.outdated:
            reason = (
                f"The work or its automatic score has changed since you typed {entry.where}, which"
                " still applies. Delete that row, or change its comment to confirm it."
            )
            grade.result.flag(Flag(reason, Cause.CHANGED_SINCE_MARKED, question or None))
        elif entry.score is not None or entry.reviewed:
            settled.add(question)
    for question in (entry.cells["question"] for entry in entries if entry.score is not None):
        grade.comments[question] = grade.comments[question] or "I set this score."
    return settled


def leave_out_questions(grade: FinalGrade, manual: ManualMarks) -> None:
    """Drop the scores of questions that are withdrawn or excused. "" is the whole homework."""
    for entry in (e for e in [*manual.withdrawn, *manual.overrides[grade.row]] if e.excused):
        question = entry.cells["question"]
        grade.left_out.add(question)
        grade.scores.pop(question, None)
        grade.comments[question] = entry.cells["comment"]


def final_grades(
    homework: Outline, records: Mapping[str, Record], inputs: Inputs
) -> tuple[list[FinalGrade], ManualMarks]:
    """Match the records to the roster, and compute each student's final grade."""
    rows, policy = match_to_roster(records, inputs.roster, homework.name), inputs.policy
    entries = inputs.written.entries, inputs.overrides.entries, inputs.times
    manual = assign_entries(homework, rows, *entries, inputs.remembered.typed_for)
    grades = [final_grade(homework, row, manual, policy) for row in rows]
    return grades, manual
