"""Who gave each mark and when: the journal's lines by mark, and the marks typed in a sheet."""

import getpass
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from course_lib.grading.manual import journal
from course_lib.grading.manual.journal import Place, SavedMark, Value, place_of
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store.csv_files import Entry, Sheet
from course_lib.grading.store.records import digest
from course_lib.spreadsheets import as_csv, number

TABLE = "history/marks.csv"
UNMARKED: Value = ((None, ""), {})


def user_name() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""


def value_of(entries: Sequence[Entry]) -> Value:
    """Sum up the rows about one student and question, of which overrides.csv may have several."""

    def joined(texts: Iterable[str]) -> str:
        return " | ".join(sorted(set(texts) - {""}))

    scores = {entry.score for entry in entries if entry.score is not None}
    other = {
        "scores": joined(map(number, scores)) if len(scores) > 1 else "",
        "extension": joined(entry.cells["extension"] for entry in entries if entry.extension),
        "reviewed": "yes" * any(entry.reviewed for entry in entries),
        "excused": "yes" * any(entry.excused for entry in entries),
    }
    comment = joined(entry.cells["comment"] for entry in entries)
    return (min(scores, default=None), comment), {
        name: text for name, text in other.items() if text
    }


def describe(value: Value) -> str:
    (score, comment), other = value
    parts = [number(score), comment and f"'{comment}'", *map(": ".join, other.items())]
    return ", ".join(filter(None, parts)) or "no mark"


def entries_by_place(sheet: Sheet) -> dict[Place, list[Entry]]:
    found = defaultdict(list)
    for entry in sheet.entries:
        found[place_of(sheet.table.name, entry.cells)].append(entry)
    return found


def histories(out: Path, sheet: Sheet) -> dict[Place, list[SavedMark]]:
    """Return the logged changes of each mark in a sheet, oldest first."""
    found = defaultdict(list)
    for saved in journal.read(out):
        if saved.sheet == sheet.table.name and not saved.withdrawn:
            found[place_of(saved.sheet, saved.row)].append(saved)
    return found


def undisputed(history: Sequence[SavedMark]) -> list[SavedMark]:
    return [saved for saved in history if saved.outcome != "disputed"]


def unlogged_marks(out: Path, sheet: Sheet, marker: str) -> list[SavedMark]:
    """List the changes that were typed into a sheet since the log last saw it."""
    name, logged, rows = sheet.table.name, histories(out, sheet), entries_by_place(sheet)
    changed_at = (out / name).stat().st_mtime if (out / name).exists() else None
    found = []
    for place in {**rows, **logged}:
        last = next(reversed(undisputed(logged[place])), None)
        before, value = last.value if last else UNMARKED, value_of(rows[place])
        if value != before:
            cells = rows[place][0].cells if rows[place] else logged[place][-1].row
            found.append(
                SavedMark(
                    name,
                    {column: cells[column] for column in journal.identity_columns(name)},
                    before[0],
                    value[0],
                    # Two copies of a folder give one change the same stamp.
                    stamp=f"s{digest(last and last.stamp, place, value)[:6]}",
                    other=value[1],
                    marker=marker,
                    time=journal.time_of(changed_at),
                    in_sheet=True,
                )
            )
    return found


def log_typed_marks(out: Path, sheets: Iterable[Sheet], marker: str) -> None:
    journal.append(out, *(saved for each in sheets for saved in unlogged_marks(out, each, marker)))


def describe_dispute(rival: SavedMark, history: Sequence[SavedMark]) -> str:
    """Name both marks, and who gave each. `history` is this folder's log of the mark."""

    def with_marker(saved: SavedMark) -> str:
        who = ", ".join(filter(None, [saved.marker or saved.joined_from, saved.time]))
        return describe(saved.value) + f" ({who})" * bool(who)

    kept = next(map(with_marker, reversed(undisputed(history))), describe(UNMARKED))
    return f"This folder keeps {kept} for now, and {rival.joined_from} has {with_marker(rival)}."


def note_disputes(sheet: Sheet, out: Path) -> None:
    """Flag each mark on which a joined copy disagreed, until someone gives it again here."""
    rows = entries_by_place(sheet)
    for place, history in histories(out, sheet).items():
        latest: dict[str, SavedMark] = {}  # by copy, since the last change that was made here
        for saved in history:
            latest = latest | {saved.joined_from: saved} if saved.joined_from else {}
        value, logged = value_of(rows[place]), undisputed(history)
        rivals = [s for s in latest.values() if s.outcome == "disputed" and s.value != value]
        if not rivals or not rows[place] or value != (logged[-1].value if logged else UNMARKED):
            continue
        entry, reasons = rows[place][0], [describe_dispute(saved, history) for saved in rivals]
        dispute = (
            f"Two markers disagree. {' '.join(reasons)} To settle it, give the mark again in the"
            " marking page, or change the row's score or comment."
        )
        sheet.entries[sheet.entries.index(entry)] = replace(entry, dispute=dispute)
        about = rivals[0].subject()
        sheet.warnings.append(Flag(f"{entry.where} ({about}): {dispute}", Cause.NOT_APPLIED))


def as_table(out: Path) -> str | None:
    """Return the log as CSV, for a person to read, or None if it is empty."""
    lines = [
        [
            saved.time,
            saved.marker,
            saved.row["student"],
            saved.row["question"],
            describe(saved.value),
            saved.sheet if saved.in_sheet else "the marking page",
            saved.joined_from,
            "yes" * (saved.outcome == "disputed"),
        ]
        for saved in journal.read(out)
        if not saved.withdrawn
    ]
    header = [
        "time",
        "marker",
        "student",
        "question",
        "mark",
        "given_in",
        "joined_from",
        "disputed",
    ]
    return as_csv([header, *lines]) if lines else None
