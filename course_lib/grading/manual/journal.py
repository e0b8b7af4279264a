"""Every mark that the marking page saved, so that a spreadsheet cannot undo one in silence.

A spreadsheet that was opened before a mark was saved writes the old row back. Each saved row
carries a stamp, so the journal can tell that from a later, deliberate edit.
"""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from course_lib.errors import check_format
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store.csv_files import Entry, Sheet

FORMAT = 1
FILE = "history/marks.jsonl"
STAMP = "saved"  # the column
ScoreAndComment = tuple[float | None, str]


@dataclass(frozen=True)
class SavedMark:
    sheet: str
    row: dict[str, str]  # the cells that identify the row
    before: ScoreAndComment
    after: ScoreAndComment
    version: str = ""  # of the answer that was marked
    stamp: str = field(default_factory=lambda: f"s{uuid.uuid4().hex[:6]}")
    withdrawn: bool = False

    def applied_to(self, entry: Entry) -> Entry:
        score, comment = self.after
        cells = {
            "score": "" if score is None else f"{score:g}",
            "comment": comment,
            STAMP: self.stamp,
        }
        cells |= {"version": self.version} if self.version else {}
        return replace(entry, score=score, cells=entry.cells | cells)


def append(out: Path, saved: SavedMark) -> None:
    """Add a mark to the journal. It is on the disk before this returns."""
    (out / FILE).parent.mkdir(exist_ok=True)
    with open(out / FILE, "a", encoding="utf-8") as file:
        file.write("\n" + json.dumps({"format": FORMAT} | asdict(saved)))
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


def is_row(entry: Entry, row: dict[str, str]) -> bool:
    def plain(text: str) -> str:
        return text.lstrip("0")  # as a spreadsheet leaves 007

    by = "key" if entry.cells.get("key") and "key" in row else "student"
    return entry.cells["question"] == row["question"] and plain(entry.cells[by]) == plain(row[by])


def reconcile(sheet: Sheet, out: Path) -> list[SavedMark]:
    """Put back what an older copy of the sheet undid. Returns the marks whose rows are gone."""
    saves: dict[str, list[SavedMark]] = {}
    for saved in (saved for saved in read(out) if saved.sheet == sheet.table.name):
        saves.setdefault(json.dumps(saved.row), []).append(saved)
    gone, restored = [], 0
    for history in (history for history in saves.values() if not history[-1].withdrawn):
        last = history[-1]
        at = next((i for i, entry in enumerate(sheet.entries) if is_row(entry, last.row)), None)
        if at is None:
            if last.after != (None, ""):
                gone.append(last)
            continue
        entry = sheet.entries[at]
        if entry.cells.get(STAMP) == last.stamp:
            continue
        stamps = [saved.stamp for saved in history]
        seen = stamps.index(entry.cells[STAMP]) + 1 if entry.cells.get(STAMP) in stamps else 0
        if typed_in(entry) in (history[seen].before, last.after) and not entry.excused:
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
