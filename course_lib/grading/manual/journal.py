"""Every mark that was given, so that a spreadsheet cannot undo one in silence.

A spreadsheet that was opened before a mark was saved writes the old row back. Each saved row
carries a stamp, so the journal can tell that from a later, deliberate edit.
"""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from course_lib.errors import check_format
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store.csv_files import Entry, Sheet

FORMAT = 2
FILE = "history/marks.jsonl"
STAMP = "saved"  # the column
ScoreAndComment = tuple[float | None, str]
Value = tuple[ScoreAndComment, dict[str, str]]  # with any extension, excuse or `reviewed`
Place = tuple[str, str]  # the question and the student that a row is about


@dataclass(frozen=True)
class SavedMark:
    sheet: str
    row: dict[str, str]  # the cells that identify the row
    before: ScoreAndComment
    after: ScoreAndComment
    version: str = ""  # of the answer that was marked
    stamp: str = field(default_factory=lambda: f"s{uuid.uuid4().hex[:6]}")
    withdrawn: bool = False
    other: dict[str, str] = field(default_factory=dict)  # the rest of its `Value`
    marker: str = ""
    time: str = ""
    in_sheet: bool = False  # it was typed there, and not in the page
    joined_from: str = ""  # the copy of the folder in which it was given
    outcome: str = ""  # of a joined mark that changed no row here: "noted" or "disputed"

    @property
    def value(self) -> Value:
        return self.after, self.other

    def subject(self) -> str:
        return ", ".join(filter(None, [self.row["student"], self.row["question"]]))

    def was_written_by_us(self) -> bool:
        return not self.outcome and bool(self.joined_from or not self.in_sheet)

    def applied_to(self, entry: Entry) -> Entry:
        score, comment = self.after
        cells = {
            "score": "" if score is None else f"{score:g}",
            "comment": comment,
            STAMP: self.stamp,
        }
        cells |= {"version": self.version} if self.version else {}
        return replace(entry, score=score, cells=entry.cells | cells)


def time_of(seconds: float | None = None) -> str:
    """Write a time, by default the present one, with this machine's offset."""
    time = datetime.now() if seconds is None else datetime.fromtimestamp(seconds)
    return time.astimezone().isoformat(" ", "seconds")


def append(out: Path, *marks: SavedMark) -> None:
    """Add marks to the journal. They are on the disk before this returns."""
    if not marks:
        return
    (out / FILE).parent.mkdir(exist_ok=True)
    with open(out / FILE, "a", encoding="utf-8") as file:
        file.writelines("\n" + json.dumps({"format": FORMAT} | asdict(saved)) for saved in marks)
        file.flush()
        os.fsync(file.fileno())


def read(out: Path) -> Iterator[SavedMark]:
    for line in (out / FILE).read_bytes().splitlines() if (out / FILE).exists() else ():
        with suppress(ValueError):  # a line that a kill cut short was never confirmed to the page
            fields = json.loads(line)
            check_format(fields.pop("format"), FORMAT, out / FILE)
            yield SavedMark(**fields | {name: tuple(fields[name]) for name in ("before", "after")})


def typed_in(entry: Entry) -> ScoreAndComment:
    return entry.score, entry.cells["comment"]


def identity_columns(sheet: str) -> list[str]:
    return ["question", "student", "key"] if sheet == "written.csv" else ["question", "student"]


def place_of(sheet: str, cells: Mapping[str, str]) -> Place:
    if sheet == "written.csv":
        return cells["question"], cells["key"] or key_of(cells["student"])
    return cells["question"], cells["student"].lstrip("0")  # as a spreadsheet leaves 007


def is_row(entry: Entry, row: dict[str, str]) -> bool:
    def plain(text: str) -> str:
        return text.lstrip("0")

    by = "key" if entry.cells.get("key") and "key" in row else "student"
    return entry.cells["question"] == row["question"] and plain(entry.cells[by]) == plain(row[by])


def reconcile(sheet: Sheet, out: Path) -> list[SavedMark]:
    """Put back what an older copy of the sheet undid. Returns the marks whose rows are gone."""
    saves: dict[Place, list[SavedMark]] = {}
    for saved in read(out):
        if saved.sheet == sheet.table.name and saved.was_written_by_us():
            saves.setdefault(place_of(saved.sheet, saved.row), []).append(saved)
    gone, restored = [], 0
    for history in (history for history in saves.values() if not history[-1].withdrawn):
        last = history[-1]
        at = next((i for i, entry in enumerate(sheet.entries) if is_row(entry, last.row)), None)
        if at is None:
            if last.after != (None, "") or (last.joined_from and last.other):
                gone.append(last)
            continue
        entry = sheet.entries[at]
        if entry.cells.get(STAMP) == last.stamp:
            continue
        stamps = [saved.stamp for saved in history]
        seen = stamps.index(entry.cells[STAMP]) + 1 if entry.cells.get(STAMP) in stamps else 0
        can_restore = not entry.excused and not (last.joined_from and last.other)
        if can_restore and typed_in(entry) in (history[seen].before, last.after):
            restored += typed_in(entry) != last.after
            sheet.entries[at] = last.applied_to(entry)
            if STAMP not in sheet.columns:
                sheet.columns.append(STAMP)
        else:
            score, comment = last.after
            reason = (
                f"{entry.where}, was also marked in the page, with {score} and '{comment}', which"
                f" was not applied. Mark it there again, or keep this row by typing {last.stamp}"
                f" in a column `{STAMP}`."
            )
            sheet.warnings.append(Flag(reason, Cause.NOT_APPLIED))
    if restored:
        sheet.warnings.append(
            f"{sheet.table.name} was saved from an older copy. Marks from the page that were put"
            f" back: {restored}."
        )
    return gone
