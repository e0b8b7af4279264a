"""What grading writes. All of it is made again from the results and the instructor's sheets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.manual import journal, sheets
from course_lib.grading.manual.final_grades import standings
from course_lib.grading.manual.inputs import Inputs, lock, read_inputs
from course_lib.grading.manual.sheet_writing import typed_over_our_cells, write_sheets
from course_lib.grading.questions.homework import Homework
from course_lib.grading.questions.outline import Outline
from course_lib.grading.reports import archives, exports, pages
from course_lib.grading.result import Platform, Record
from course_lib.grading.roster import upload
from course_lib.grading.roster.gradebook import Standing
from course_lib.grading.roster.matching import roster_warnings
from course_lib.grading.roster.members import Roster
from course_lib.grading.store import outlines, settings
from course_lib.grading.store.history import checksum, replace_sheet
from course_lib.grading.store.records import file_stem, load_all
from course_lib.grading.store.settings import Policy, Settings


def outline_of(homework: Homework | Outline) -> Outline:
    return homework if isinstance(homework, Outline) else homework.outline()


def check_inputs(
    homework: Homework | Outline, out: Path, policy: Policy, *, forget: bool = False
) -> Roster | None:
    """A mistake in a sheet should show now, and not after an hour of grading.

    A new override is about the work that is in the folder now, so this also records which that is.
    """
    outline = outline_of(homework)
    inputs = read_inputs(outline, out, policy, forget)
    if inputs.overrides.entries and (records := load_all(out, outline.name)):
        typed, before = standings(outline, records, inputs)[1], inputs.remembered
        settings.save(replace(before, typed_for=before.typed_for | typed.typed_for), out)
    return inputs.roster


def write_reports(
    homework: Homework | Outline,
    records: Mapping[str, Record],
    out: Path,
    policy: Policy,
    *,
    forget: bool = False,
) -> tuple[list[Standing], list[str]]:
    """Returns each student's standing, and what the instructor should be told."""
    outline = outline_of(homework)
    with lock(out):
        inputs = read_inputs(outline, out, policy, forget)
        rows, typed = standings(outline, records, inputs)
        warnings = [*typed.not_applied, *warnings_about(inputs, rows, out)]
        results = list({row.result.student: row.result for row in rows}.values())
        if (out / outlines.FILE).exists():
            warnings += typed_over_our_cells(outlines.load(out), results, typed.written)
        outlines.save(outline, out)
        settings.save(Settings(inputs.policy, typed.typed_for, inputs.remembered.checksums), out)
        write_sheets(out, outline, results, inputs.written, typed.written)
        for saved in inputs.deleted:
            journal.append(out, replace(saved, withdrawn=True))
        write_scores(outline, rows, inputs.roster, out, warnings)
    write_feedback(outline, rows, out, warnings)
    archives.write_code(rows, outline.given_code, out / "code")
    write_atomically(
        out / "report.html", pages.class_report(outline, rows, warnings, inputs.policy)
    )
    write_atomically(out / "junit.xml", exports.junit(outline.name, rows))
    return rows, warnings


def write_scores(
    homework: Outline,
    rows: Sequence[Standing],
    roster: Roster | None,
    out: Path,
    warnings: list[str],
) -> None:
    outputs = {"gradebook.csv": exports.gradebook(homework, rows), "upload.csv": None}
    if roster and roster.grade_column is not None:
        outputs["upload.csv"] = upload.filled(roster, rows, homework.points(), warnings)
    stored = settings.load(out, homework.name)
    for name, text in outputs.items():
        copy, ours = replace_sheet(out / name, text), stored.checksums.pop(name, None)
        if copy and ours not in (None, checksum(copy.read_bytes())):
            warnings.append(
                f"{name} had been edited, and is kept as history/{copy.name}. Edits there are not"
                " applied: use overrides.csv."
            )
        if text is not None:
            stored.checksums[name] = checksum((out / name).read_bytes())
        settings.save(stored, out)


def warnings_about(inputs: Inputs, rows: Sequence[Standing], out: Path) -> list[str]:
    policy, seats = inputs.policy, [row.seat for row in rows]
    in_use = [path.name for path in (policy.roster, policy.groups) if path]
    warnings = (
        inputs.written.warnings + inputs.overrides.warnings + sheets.stray_sheets(out, in_use)
    )
    warnings += [
        f"The mark that the page saved for {saved.row['student']}, {saved.row['question']}, is gone"
        f" from {saved.sheet}: {saved.after[0]}, '{saved.after[1]}'. Unless you deleted it, enter"
        " it again."
        for saved in inputs.deleted
    ]
    waiting = {
        (row.result.student, name)
        for row in rows
        for name in row.result.written.keys() - row.scores
    }
    if waiting:
        warnings.append(
            f"Written answers not yet marked, and so without points: {len(waiting)}. Use `course"
            " mark`, or enter scores in written.csv and run this again."
        )
    if policy.due and not any(seat.record.handed_in_at for seat in seats):
        warnings.append("--due had no effect, since no submission has a timestamp.txt.")
    from_moodle = any(seat.record.platform is Platform.MOODLE for seat in seats)
    if policy.late_penalty and from_moodle and not (inputs.roster and inputs.roster.platform):
        warnings.append("Moodle shows lateness only in its grading worksheet: give it as --roster.")
    if not (out / settings.FILE).exists() and (recovered := inputs.remembered.policy.describe()):
        warnings.append(f"This folder stored no settings. Its old files suggest: {recovered}.")
    return warnings + (roster_warnings(inputs.roster, seats) if inputs.roster else [])


def write_feedback(
    homework: Outline, rows: Sequence[Standing], out: Path, warnings: list[str]
) -> None:
    names = {f"{file_stem(row.student)}.html": row for row in rows}
    for name, row in names.items():
        write_atomically(out / "feedback" / name, pages.feedback(homework, row))
    for path in (out / "feedback").glob("*.html"):
        if path.name not in names and pages.is_ours(path.read_bytes()):  # a dropped student's
            path.unlink()
    if archive := archives.moodle_zip(rows, partial(pages.feedback, homework), warnings):
        write_atomically(out / "feedback.zip", archive)


def update_reports(out: Path) -> list[str]:
    """Write a results folder's reports again, with its stored settings. Returns the warnings."""
    outline = outlines.load(out)
    return write_reports(outline, load_all(out, outline.name), out, Policy())[1]
