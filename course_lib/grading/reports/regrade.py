"""The two ends of a grading run: noting the marks before it, and telling whose marks moved."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import lock, read_inputs
from course_lib.grading.questions.outline import Outline
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.store import outlines, outputs, records, runs
from course_lib.grading.store.runs import LastRun, Scores
from course_lib.grading.store.settings import Policy
from course_lib.spreadsheets import as_csv, number


def begin_run(outline: Outline, out: Path, conditions: str, given: Policy) -> list[str]:
    """Note the present marks and remove the outputs, before any record changes."""
    with lock(out):
        last = runs.load(out)
        before = present_scores(outline, out, given) if last.finished else last.before
        warnings = outputs.withdraw(out, outline.name)
        runs.save(LastRun(False, conditions, before), out)
    return warnings


def present_scores(outline: Outline, out: Path, given: Policy) -> dict[str, Scores]:
    """Compute the marks that the folder's records, sheets and remembered settings give now."""
    if not (found := records.load_all(out, outline.name)):
        return {}
    stored = outline
    with suppress(CourseError):
        stored = outlines.load(out) if (out / outlines.FILE).exists() else outline
    # This run's settings may be the remedy for remembered ones that cannot be used.
    for policy, forget in ((Policy(encoding=given.encoding), False), (given, False), (given, True)):
        with suppress(CourseError):
            return scores_of(
                final_grades(stored, found, read_inputs(outline, out, policy, forget))[0]
            )
    return {}


def scores_of(grades: Sequence[FinalGrade]) -> dict[str, Scores]:
    return {
        grade.student: {"": grade.score, **grade.scores, "late penalty": grade.penalty}
        for grade in grades
    }


def end_run(grades: Sequence[FinalGrade], out: Path) -> None:
    """Record whose marks moved, and that the run has finished."""
    run, now = runs.load(out), scores_of(grades)
    # Without a submission a student goes by the roster's name, and with one by the file's.
    labels = {g.student: g.row.member.label for g in grades if g.row.member}
    rows = []
    for student, new in now.items():
        old = run.before.get(student) or run.before.get(labels.get(student, ""))
        if old and old != new:
            rows.append([student, number(old[""]), number(new[""]), *describe(old, new)])
    if rows:
        name = f"history/changes {datetime.now():%Y-%m-%d %H.%M.%S}.csv"
        write_atomically(
            out / name, as_csv([["student", "before", "now", "change", "where"], *rows])
        )
    moves = [
        f"{student}: {old or 'no score'} -> {new or 'no score'}"
        + (f" ({float(change):+g}; {where})" if change else "")
        for student, old, new, change, where in rows
    ]
    runs.save(replace(run, finished=True, before={}, moves=moves), out)


def describe(old: Mapping[str, float | None], new: Mapping[str, float | None]) -> tuple[str, str]:
    """Return the change in the total, if there are two to compare, and the parts that changed."""
    parts = [
        f"{name} {number(old.get(name)) or 'none'} -> {number(new.get(name)) or 'none'}"
        for name in {**old, **new}
        if name and old.get(name) != new.get(name)
    ]
    before, now = old[""], new[""]
    change = None if before is None or now is None else round(now - before, 2)
    return number(change), ", ".join(parts)
