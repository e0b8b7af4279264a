"""Reading all that the instructor gave."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from course_lib.grading.manual import journal, mark_log, sheets
from course_lib.grading.manual.given_times import GivenTime, read_times
from course_lib.grading.questions.outline import Outline
from course_lib.grading.roster.members import Roster
from course_lib.grading.roster.reading import add_groups, read_roster
from course_lib.grading.store import settings
from course_lib.grading.store.csv_files import Sheet
from course_lib.grading.store.settings import Policy, Settings


@dataclass
class Inputs:
    """All that the instructor gave, in this run or an earlier one."""

    remembered: Settings
    policy: Policy
    roster: Roster | None
    written: Sheet
    overrides: Sheet
    deleted: list[journal.SavedMark]  # marks from the page whose rows are gone
    times: list[GivenTime]


def read_inputs(homework: Outline, out: Path, given: Policy, forget: bool = False) -> Inputs:
    remembered = settings.load(out, homework.name)
    policy = given if forget else given.over(remembered.policy)
    written = sheets.read_written(out, homework, policy.encoding)
    overrides = sheets.read_overrides(out, homework, policy.encoding)
    deleted = journal.reconcile(written, out) + journal.reconcile(overrides, out)
    for sheet in (written, overrides):
        mark_log.note_disputes(sheet, out)
    roster = None
    if policy.roster:
        roster = read_roster(policy.roster, homework.name, policy.column, policy.encoding)
    if policy.groups:
        roster = add_groups(roster, policy.groups, policy.encoding)
    times = read_times(policy.times, policy.encoding, policy.time_zone()) if policy.times else []
    return Inputs(remembered, policy, roster, written, overrides, deleted, times)


def lock(out: Path) -> FileLock:
    """Return the lock that the grader and the marking page hold while they use the sheets."""
    (out / "settings").mkdir(parents=True, exist_ok=True)
    return FileLock(out / "settings" / "lock")
