"""Joining the marks that were given in copies of a results folder.

A copy shares the log up to the moment when it was made. So the last line that both logs hold is
the mark from which both began, as in a three-way merge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.manual import journal, mark_log
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import Inputs, lock, read_inputs
from course_lib.grading.manual.journal import SavedMark
from course_lib.grading.manual.mark_log import UNMARKED, value_of
from course_lib.grading.manual.sheet_writing import sheet_text
from course_lib.grading.manual.sheets import stray_sheets
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store import outlines, outputs, records, runs, settings
from course_lib.grading.store.csv_files import Sheet
from course_lib.grading.store.history import replace_sheet
from course_lib.grading.store.settings import Policy


@dataclass
class Joined:
    taken: dict[Path, int] = field(default_factory=dict)  # the number of marks, by copy
    warnings: list[str] = field(default_factory=list)


def read_copy(outline: Outline, copy: Path, out: Path) -> Inputs:
    if copy.resolve() == out.resolve():
        raise CourseError(f"{copy} is the folder that takes the marks: give only its copies.")
    if (name := outlines.load(copy).name) != outline.name:
        raise CourseError(f"{copy} holds {name}, and {out} holds {outline.name}: give a copy.")
    try:
        return read_inputs(outline, copy, Policy())
    except CourseError as error:
        raise CourseError(f"In {copy}: {error}") from error


def join(out: Path, copies: Sequence[Path], marker: str) -> Joined:
    """Bring each copy's marks into `out`. The copies are only read."""
    outline, joined = outlines.load(out), Joined()
    with lock(out):
        runs.require_finished(out)
        arrivals = {copy: read_copy(outline, copy, out) for copy in copies}
        for copy, theirs in arrivals.items():
            ours = read_inputs(outline, out, Policy())
            joined.warnings += outputs.withdraw(out, outline.name)
            mark_log.log_typed_marks(out, [ours.written, ours.overrides], marker)
            keep_what_overrides_were_typed_for(outline, out, copy, theirs)
            pairs = (ours.written, theirs.written), (ours.overrides, theirs.overrides)
            joined.taken[copy] = sum(join_sheet(out, copy, *p, joined.warnings) for p in pairs)
            told = theirs.written.warnings + theirs.overrides.warnings
            told += stray_sheets(copy, theirs.policy.file_names())
            joined.warnings += [f"In {copy}: {warning}" for warning in told]
    return joined


def keep_what_overrides_were_typed_for(
    outline: Outline, out: Path, copy: Path, theirs: Inputs
) -> None:
    """Remember the work that the copy's marker saw, since newer work may have been graded here."""
    manual = final_grades(outline, records.load_all(copy, outline.name), theirs)[1]
    kept = settings.load(out, outline.name)
    settings.save(replace(kept, typed_for=manual.typed_for | kept.typed_for), out)


def taken_back(ours: Sequence[SavedMark], theirs: Sequence[SavedMark], copy: Path) -> list[str]:
    """Name a mark that came from this copy's sheet, and of which the copy now has no trace.

    It stays, since the folder may now hold another marker's sheet.
    """
    last = next(reversed(mark_log.undisputed(ours)), None)
    now = theirs[-1].value if theirs else UNMARKED
    if not last or last.joined_from != copy.as_posix() or last.value == now:
        return []
    return [
        f"{last.sheet} keeps {mark_log.describe(last.value)} for {last.subject()}, which came from"
        f" {copy}. That copy now has {mark_log.describe(now)}: if so, change it here too."
    ]


def join_sheet(out: Path, copy: Path, ours: Sheet, theirs: Sheet, warnings: list[str]) -> int:
    """Take the marks that only the copy has changed, and log the disputed. Count those taken."""
    our_rows, their_rows = map(mark_log.entries_by_place, (ours, theirs))
    our_log, their_log = mark_log.histories(out, ours), mark_log.histories(copy, theirs)
    for saved in mark_log.unlogged_marks(copy, theirs, marker=""):
        their_log[journal.place_of(saved.sheet, saved.row)].append(saved)
    lines: list[SavedMark] = []
    taken = 0
    for place in {**our_log, **their_log}:
        known, history = (
            {saved.stamp for saved in our_log[place]},
            mark_log.undisputed(their_log[place]),
        )
        shared = max((i + 1 for i, saved in enumerate(history) if saved.stamp in known), default=0)
        new = [replace(s, joined_from=copy.as_posix(), outcome="noted") for s in history[shared:]]
        base, kept = history[shared - 1].value if shared else UNMARKED, value_of(our_rows[place])
        if not new or new[-1].value == base != kept:
            warnings += taken_back(our_log[place], history, copy)
            continue
        if new[-1].value != kept == base:
            new[-1] = replace(new[-1], before=kept[0], outcome="")
            stamp = {journal.STAMP: new[-1].stamp}
            # The notes in a column that the copy lacks stay.
            own = our_rows[place][0].cells if our_rows[place] else {}
            own = {column: text for column, text in own.items() if column not in theirs.columns}
            our_rows[place] = [replace(e, cells=e.cells | own | stamp) for e in their_rows[place]]
            taken += 1
        elif new[-1].value != kept:
            new = [replace(saved, outcome="disputed") for saved in new]
            if not our_rows[place]:  # there is no row to flag, so this is said only once
                reason = f"Two markers disagree ({new[-1].subject()}). "
                reason += mark_log.describe_dispute(new[-1], our_log[place])
                warnings.append(Flag(reason, Cause.NOT_APPLIED))
        lines += new
    if taken:  # before the log, so that a sheet that cannot be written can be joined again
        rows = [entry.cells for entries in our_rows.values() for entry in entries]
        columns = list(dict.fromkeys([*ours.columns, *(name for row in rows for name in row)]))
        replace_sheet(out / ours.table.name, sheet_text(columns, rows))
    journal.append(out, *lines)
    return taken
