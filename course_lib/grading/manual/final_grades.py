"""A student's final score: the grader's marks, then the instructor's, then any late penalty."""

import copy
from collections.abc import Mapping
from datetime import datetime

from course_lib.grading.manual.inputs import Inputs
from course_lib.grading.manual.marks import Typed, assign_entries
from course_lib.grading.manual.sheets import version_of
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag, Record
from course_lib.grading.roster.gradebook import Seat, Standing
from course_lib.grading.roster.matching import enrol
from course_lib.grading.store.csv_files import Entry
from course_lib.grading.store.times import parse_time

# No score settles these: the mark is in doubt itself, or reaches nobody.
LASTING = {Cause.NOT_ON_ROSTER, Cause.NOT_APPLIED, Cause.CHANGED_SINCE_MARKED}


def standing(
    homework: Outline, seat: Seat, typed: Typed, due: datetime | None, late_penalty: float
) -> Standing:
    result = copy.deepcopy(seat.record.result)
    row = Standing(seat.student, result, seat, {mark.name: mark.score for mark in result.marks})
    row.late = is_late(seat, typed, due)
    settled = add_written_marks(row, typed) | add_overrides(row, typed)

    total = row.scores.pop("", None)
    counted = (homework.items.keys() - homework.written().keys()) | row.scores.keys()
    row.max_score = sum(p for name, p in homework.points_by_question().items() if name in counted)
    if total is not None:  # final: no penalty comes off it
        row.score, row.max_score = total, homework.points()
    elif counted <= row.scores.keys() and (counted or result.score is not None):
        row.penalty = round(sum(row.scores.values()) * late_penalty / 100, 2) if row.late else 0.0
        row.score = round(sum(row.scores.values()) - row.penalty, 2)
    else:
        for entry in (entry for entry in typed.overrides[seat] if entry.score is not None):
            reason = f"{seat.student} has no other marks. Give a final score, or every question's."
            typed.refuse(entry, reason)

    result.flags = [
        flag
        for flag in result.flags + seat.flags
        if flag.cause in LASTING or not settled & {"", flag.question}
    ]
    if row.score is not None:
        result.status = "review" if result.flags else "graded"
    return row


def add_written_marks(row: Standing, typed: Typed) -> set[str]:
    """Returns the questions that are marked."""
    marked = set()
    for name, text in row.result.written.items():
        if (entry := typed.written.get((name, row.result.student))) is None:
            continue
        row.comments[name] = entry.cells["comment"]
        if entry.score is not None:
            row.scores[name] = entry.score
            marked.add(name)
            words = text.partition("\n[figure ")[0]  # the first release's sheets had no figures
            if entry.cells["version"].lower() not in ("", version_of(text), version_of(words)):
                remedy = "mark it again, and clear its `version`"
                reason = f"{name} has changed since it was marked: {remedy}."
                row.result.flag(Flag(reason, Cause.CHANGED_SINCE_MARKED, name))
    return marked


def add_overrides(row: Standing, typed: Typed) -> set[str]:
    """Returns the questions whose flags they clear, where "" stands for the whole."""
    settled, entries = set(), typed.overrides[row.seat]
    for entry in entries:
        question = entry.cells["question"]
        comments = [row.comments.get(question), entry.cells["comment"]]
        row.comments[question] = " ".join(dict.fromkeys(filter(None, comments)))
        if entry.score is not None:
            row.scores[question] = entry.score
        if entry.where in typed.outdated:
            reason = (
                f"The work or its automatic score has changed since you typed {entry.where}, which"
                " still applies. Delete that row, or change its comment to confirm it."
            )
            row.result.flag(Flag(reason, Cause.CHANGED_SINCE_MARKED, question or None))
        elif entry.score is not None or entry.reviewed:
            settled.add(question)
    for question in (entry.cells["question"] for entry in entries if entry.score is not None):
        row.comments[question] = row.comments[question] or "I set this score."
    return settled


def is_late(seat: Seat, typed: Typed, due: datetime | None) -> bool:
    record = seat.record
    handed_in = parse_time(record.handed_in_at) if record.handed_in_at else None
    late = record.late or bool(seat.member and seat.member.late and record.content)
    late |= bool(due and handed_in and handed_in > due)
    extensions: list[Entry] = []
    for entry in (entry for entry in typed.overrides[seat] if entry.cells["extension"]):
        extensions = [*extensions, entry] if entry.extension else []  # a member's `no` wins
    if not (late and extensions):
        return late
    if handed_in is None or any(handed_in <= entry.extension[0] for entry in extensions):
        return False
    for entry in (entry for entry in extensions if handed_in <= entry.extension[-1]):
        first, last = entry.extension
        reason = f"its extension could be {first:%d %B} or {last:%d %B}. Write the month as a word."
        typed.refuse(entry, reason, [seat])
    return True


def standings(
    homework: Outline, records: Mapping[str, Record], inputs: Inputs
) -> tuple[list[Standing], Typed]:
    seats, policy = enrol(records, inputs.roster, homework.name), inputs.policy
    entries = inputs.written.entries, inputs.overrides.entries
    typed = assign_entries(homework, seats, *entries, inputs.remembered.typed_for)
    rows = [standing(homework, seat, typed, policy.due, policy.late_penalty or 0) for seat in seats]
    return rows, typed
