"""What grading writes. All of it is made again from the results and the instructor's sheets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.manual import journal, mark_log, sheets
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import Inputs, lock, read_inputs
from course_lib.grading.manual.sheet_writing import BOM, typed_over_our_cells, write_sheets
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.outline import Outline
from course_lib.grading.reports import archives, exports, pages, regrade
from course_lib.grading.result import Platform, Record
from course_lib.grading.roster import upload
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.matching import roster_warnings
from course_lib.grading.roster.members import Roster
from course_lib.grading.store import outlines, outputs, runs, settings
from course_lib.grading.store.history import checksum
from course_lib.grading.store.records import file_stem, load_all
from course_lib.grading.store.settings import Policy, Settings

MOODLE_ORDER = (
    "In Moodle, upload the grading worksheet (upload.csv) first, and feedback.zip after it. In the"
    " other order Moodle skips every mark, unless you tick 'Allow updating records that have been"
    " modified more recently in Moodle than in the spreadsheet'."
)


def outline_of(homework: Homework | Outline) -> Outline:
    return homework if isinstance(homework, Outline) else homework.outline()


def check_inputs(
    homework: Homework | Outline, out: Path, policy: Policy, *, forget: bool = False
) -> Roster | None:
    """Read the roster and the sheets before grading, so that a mistake in them shows at once.

    A new override is about the work that is in the folder now, so this also records which that is.
    """
    outline = outline_of(homework)
    if policy.roster and policy.roster.resolve() == (out / "upload.csv").resolve():
        raise CourseError("upload.csv is rewritten by this run: give the platform's own export.")
    inputs = read_inputs(outline, out, policy, forget)
    if inputs.overrides.entries and (records := load_all(out, outline.name)):
        manual, before = final_grades(outline, records, inputs)[1], inputs.remembered
        settings.save(replace(before, typed_for=before.typed_for | manual.typed_for), out)
    return inputs.roster


def write_reports(
    homework: Homework | Outline,
    records: Mapping[str, Record],
    out: Path,
    policy: Policy,
    *,
    forget: bool = False,
    ends_run: bool = False,
    marker: str | None = None,
) -> tuple[list[FinalGrade], list[str]]:
    """Write all outputs. Return the final grades, and what the instructor should be told.

    The old outputs go first, so whatever is there after a failure agrees with the sheets.
    """
    outline = outline_of(homework)
    with lock(out):
        if not ends_run:
            runs.require_finished(out)
        warnings = settings.keep_recovered(out, outline.name)
        inputs = read_inputs(outline, out, policy, forget)
        grades, manual = final_grades(outline, records, inputs)
        warnings += [*manual.not_applied, *warnings_about(inputs, grades, out)]
        warnings += outputs.withdraw(out, outline.name)
        results = list({grade.result.student: grade.result for grade in grades}.values())
        if (out / outlines.FILE).exists():
            warnings += typed_over_our_cells(outlines.load(out), results, manual.written)
        files = {"gradebook.csv": exports.gradebook(outline, grades)}
        if inputs.roster and inputs.roster.grade_column is not None:
            files["upload.csv"] = upload.filled(inputs.roster, grades, outline.points(), warnings)
        checksums = {name: checksum(text.encode(errors="replace")) for name, text in files.items()}
        outlines.save(outline, out)
        settings.save(Settings(inputs.policy, manual.typed_for, checksums), out)
        typed_by = marker or mark_log.user_name()
        mark_log.log_typed_marks(out, [inputs.written, inputs.overrides], typed_by)
        write_sheets(out, outline, results, inputs.written, manual.written)
        for saved in inputs.deleted:
            journal.append(out, replace(saved, withdrawn=True))
        if ends_run:
            regrade.end_run(grades, out)
        for name, text in files.items():
            write_atomically(out / name, text)
        write_feedback(outline, grades, out, warnings)
        archives.write_code(grades, outline.given_code, out / "code")
        write_atomically(out / "junit.xml", exports.junit(outline.name, grades))
        report = pages.class_report(outline, grades, warnings, inputs.policy, runs.load(out).moves)
        write_atomically(out / outputs.REPORT, report)
        if log := mark_log.as_table(out):
            write_atomically(out / mark_log.TABLE, BOM + log)
    return grades, warnings


def warnings_about(inputs: Inputs, grades: Sequence[FinalGrade], out: Path) -> list[str]:
    """List what the instructor should know about the sheets, the roster and the settings."""
    policy, rows = inputs.policy, [grade.row for grade in grades]
    warnings = (
        inputs.written.warnings
        + inputs.overrides.warnings
        + sheets.stray_sheets(out, policy.file_names())
    )
    warnings += [
        f"The mark that was saved for {saved.row['student']}, {saved.row['question']}, is gone"
        f" from {saved.sheet}: {saved.after[0]}, '{saved.after[1]}'. Unless you deleted it, enter"
        " it again."
        for saved in inputs.deleted
    ]
    waiting = {
        (grade.result.student, name)
        for grade in grades
        for name in grade.result.written.keys() - grade.scores - grade.left_out
        if not grade.is_final and not grade.excused
    }
    if waiting:
        warnings.append(
            f"Written answers not yet marked, and so without points: {len(waiting)}. Use `course"
            " mark`, or enter scores in written.csv and run this again."
        )
    timed = any(r.record.handed_in_at or r.record.timestamp for r in rows) or inputs.times
    if policy.due and not timed and not any(row.member and row.member.handed_in for row in rows):
        warnings.append("--due had no effect, since no submission has a time: give --times.")
    penalises = policy.late_penalty or policy.needs_times()
    if penalises and not policy.due and not any(row.record.platform for row in rows):
        warnings.append("The late penalty had no effect: give the deadline with --due.")
    elif inputs.times and not policy.due:
        warnings.append("--times needs the deadline: give it with --due.")
    from_moodle = any(row.record.platform is Platform.MOODLE for row in rows)
    if penalises and from_moodle and not (inputs.roster and inputs.roster.platform):
        warnings.append("Moodle shows lateness only in its grading worksheet: give it as --roster.")
    return warnings + (roster_warnings(inputs.roster, rows) if inputs.roster else [])


def write_feedback(
    homework: Outline, grades: Sequence[FinalGrade], out: Path, warnings: list[str]
) -> None:
    for grade in grades:
        page = pages.feedback(homework, grade)
        write_atomically(out / "feedback" / f"{file_stem(grade.student)}.html", page)
    if archive := archives.moodle_zip(grades, partial(pages.feedback, homework), warnings):
        write_atomically(out / "feedback.zip", archive)
        warnings.append(MOODLE_ORDER)


def update_reports(out: Path, marker: str | None = None) -> list[str]:
    """Write a results folder's reports again, with its stored settings. Return the warnings."""
    outline = outlines.load(out)
    records = runs.current_records(out, outline.name)
    return write_reports(outline, records, out, Policy(), marker=marker)[1]
