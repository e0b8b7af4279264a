"""What grading writes. All of it is made again from the results and the instructor's sheets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.intake.submissions import Platform
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports import exports, pages, settings, sheets, upload
from course_lib.grading.reports.blanks import write_sheets
from course_lib.grading.reports.enrolment import enrol, roster_warnings
from course_lib.grading.reports.entries import assign_entries
from course_lib.grading.reports.history import checksum, replace_sheet
from course_lib.grading.reports.platforms import add_groups, read_roster
from course_lib.grading.reports.records import Record, file_stem, load_all
from course_lib.grading.reports.roster import Roster
from course_lib.grading.reports.settings import Policy, Settings
from course_lib.grading.reports.sheets import Sheet
from course_lib.grading.reports.standing import Standing, standing


@dataclass
class Inputs:
    """All that the instructor gave, in this run or an earlier one."""

    remembered: Settings
    policy: Policy
    roster: Roster | None
    written: Sheet
    overrides: Sheet


def read_inputs(homework: Homework, out: Path, given: Policy, forget: bool) -> Inputs:
    remembered = settings.load(out, homework.name)
    policy = given if forget else given.over(remembered.policy)
    written = sheets.read_written(out, homework, policy.encoding)
    overrides = sheets.read_overrides(out, homework, policy.encoding)
    roster = None
    if policy.roster:
        roster = read_roster(policy.roster, homework.name, policy.column, policy.encoding)
    if policy.groups:
        roster = add_groups(roster, policy.groups, policy.encoding)
    return Inputs(remembered, policy, roster, written, overrides)


def check_inputs(
    homework: Homework, out: Path, policy: Policy, *, forget: bool = False
) -> Roster | None:
    """A mistake in a sheet should show now, and not after an hour of grading.

    A new override is about the work that is in the folder now, so this also records which that is.
    """
    inputs = read_inputs(homework, out, policy, forget)
    if inputs.overrides.entries and (records := load_all(out, homework.name)):
        seats, before = enrol(records, inputs.roster, homework.name), inputs.remembered
        typed = assign_entries(homework, seats, [], inputs.overrides.entries, before.typed_for)
        settings.save(replace(before, typed_for=before.typed_for | typed.typed_for), out)
    return inputs.roster


def write_reports(
    homework: Homework,
    records: Mapping[str, Record],
    out: Path,
    policy: Policy,
    *,
    forget: bool = False,
) -> tuple[list[Standing], list[str]]:
    """Returns each student's standing, and what the instructor should be told."""
    inputs = read_inputs(homework, out, policy, forget)
    policy, roster, remembered = inputs.policy, inputs.roster, inputs.remembered
    seats = enrol(records, roster, homework.name)
    typed = assign_entries(
        homework, seats, inputs.written.entries, inputs.overrides.entries, remembered.typed_for
    )
    rows = [standing(homework, seat, typed, policy.due, policy.late_penalty or 0) for seat in seats]
    warnings = [*typed.not_applied, *warnings_about(inputs, rows, out)]
    outputs = {"gradebook.csv": exports.gradebook(homework, rows), "upload.csv": None}
    if roster and roster.grade_column is not None:
        outputs["upload.csv"] = upload.filled(roster, rows, homework.points(), warnings)

    now = Settings(policy, typed.typed_for, dict(remembered.checksums))
    settings.save(now, out)
    now.policy = settings.load(out, homework.name).policy  # which names the copies
    results = list({row.result.student: row.result for row in rows}.values())
    write_sheets(out, homework, results, inputs.written, typed.written)
    for name, text in outputs.items():
        copy, ours = replace_sheet(out / name, text), now.checksums.pop(name, None)
        if copy and ours not in (None, checksum(copy.read_bytes())):
            warnings.append(
                f"{name} had been edited, and is kept as history/{copy.name}. Edits there are not"
                " applied: use overrides.csv."
            )
        if text is not None:
            now.checksums[name] = checksum((out / name).read_bytes())
        settings.save(now, out)
    write_feedback(homework, rows, out / "feedback")
    write_atomically(out / "report.html", pages.class_report(homework, rows, warnings, policy))
    write_atomically(out / "junit.xml", exports.junit(homework.name, rows))
    return rows, warnings


def warnings_about(inputs: Inputs, rows: Sequence[Standing], out: Path) -> list[str]:
    policy, seats = inputs.policy, [row.seat for row in rows]
    in_use = [path.name for path in (policy.roster, policy.groups) if path]
    warnings = (
        inputs.written.warnings + inputs.overrides.warnings + sheets.stray_sheets(out, in_use)
    )
    waiting = {
        (row.result.student, name)
        for row in rows
        for name in row.result.written.keys() - row.scores
    }
    if waiting:
        warnings.append(
            f"Written answers not yet marked: {len(waiting)}. Enter scores in written.csv, and run"
            " this again."
        )
    if policy.due and not any(seat.record.handed_in_at for seat in seats):
        warnings.append("--due had no effect, since no submission has a timestamp.txt.")
    from_moodle = any(seat.record.platform is Platform.MOODLE for seat in seats)
    if policy.late_penalty and from_moodle and not (inputs.roster and inputs.roster.platform):
        warnings.append("Moodle shows lateness only in its grading worksheet: give it as --roster.")
    if not (out / settings.FILE).exists() and (recovered := inputs.remembered.policy.describe()):
        warnings.append(f"This folder stored no settings. Its old files suggest: {recovered}.")
    return warnings + (roster_warnings(inputs.roster, seats) if inputs.roster else [])


def write_feedback(homework: Homework, rows: Sequence[Standing], folder: Path) -> None:
    names = {f"{file_stem(row.student)}.html": row for row in rows}
    statements = pages.statements_of(homework)
    for name, row in names.items():
        write_atomically(folder / name, pages.feedback(homework, row, statements))
    for path in folder.glob("*.html"):
        if path.name not in names and pages.is_ours(path.read_bytes()):  # a dropped student's
            path.unlink()
