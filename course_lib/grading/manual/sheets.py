"""Reading the two sheets that an instructor fills in, however a spreadsheet has left them."""

import re
from collections.abc import Sequence
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name
from course_lib.errors import CourseError
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag
from course_lib.grading.store.csv_files import WRITTEN, Entry, Sheet, read_sheet
from course_lib.grading.store.records import digest
from course_lib.grading.store.times import FOREVER, readings_of

FORMAT = 1  # of both sheets; it begins each cell of the column `key`
OVERRIDES = ("student", "question", "score", "extension", "comment", "reviewed")
YES = ("yes", "y", "true", "x", "ok", "done", "wahr", "vrai")  # Excel translates TRUE
NO = ("", "no", "n", "false", "falsch", "faux")
EXCUSED = ("excused", "excuse", "ex", "withdrawn", "withdraw")  # in place of a score
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def key_of(student: str) -> str:
    """Return a stable row id that spreadsheets do not reformat, as they do the name 007."""
    return f"k{FORMAT}-{digest(student)[:12]}"


def version_of(answer: str) -> str:
    return f"v{digest(answer)[:8]}"


def own_columns(sheet: Sheet, known: Sequence[str]) -> list[str]:
    """List the columns that the instructor added and filled in."""
    return [
        c
        for c in sheet.columns
        if c not in (*known, "saved") and any(row[c] for _, row in sheet.rows)
    ]


def name_lost_columns(sheet: Sheet, known: Sequence[str], typed_in: Sequence[str]) -> None:
    own, lost = own_columns(sheet, known), [name for name in typed_in if name not in sheet.columns]
    if own and lost:
        names = " or ".join(f"'{name}'" for name in own)
        sheet.warnings.append(
            f"In {sheet.table.name}, nothing under {names} is applied, and no column is named"
            f" {' or '.join(lost)}. If you renamed one, name it so again."
        )


def as_score(text: str, most: float) -> float:
    """Parse a score. Raises ValueError, with a sentence for the instructor."""
    number = text.replace(",", ".")
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", number) or float(number) > most:
        raise ValueError(f"the score '{text}' is not a number from 0 to {most:g}. Correct it.")
    return float(number)


def correct_question(cells: dict[str, str], homework: Outline) -> None:
    """Spell a row's question as the homework does."""
    alike = [name for name in homework.items if plain_name(name) == plain_name(cells["question"])]
    if cells["question"] not in ("", *homework.items) and len(alike) == 1:
        cells["question"] = alike[0]


def read_score(table: Table, row: Row, cells: dict[str, str], homework: Outline) -> float | None:
    points, typed = homework.points_by_question() | {"": homework.points()}, cells["question"]
    if not cells["score"]:
        return None
    if cells["question"] not in points:
        known = ", ".join(homework.points_by_question())
        raise table.fault(row, f"there is no question '{typed}'. Choose from {known}.")
    try:
        return as_score(cells["score"], points[cells["question"]])
    except ValueError as error:
        raise table.fault(row, str(error)) from error


def read_written(out: Path, homework: Outline, encoding: str | None = None) -> Sheet:
    """Read and check written.csv."""

    def is_header(names: set[str]) -> bool:
        return {"question", "score"} <= names and bool({"key", "student"} & names)

    sheet = read_sheet(out / "written.csv", WRITTEN, is_header, encoding)
    name_lost_columns(sheet, WRITTEN, ["comment"])
    keys, seen = {cells["key"].lower() for _, cells in sheet.rows}, set()
    for row, cells in sheet.rows:
        correct_question(cells, homework)
        score, key = read_score(sheet.table, row, cells, homework), cells["key"].lower()
        if key and not key.startswith(f"k{FORMAT}-"):
            problem = "the key was changed, or comes from a newer course_lib. Clear it."
            raise sheet.table.fault(row, problem)
        named = key_of(cells["student"])
        if key and key != named and named in keys and not cells["student"].isdecimal():
            raise sheet.table.fault(
                row,
                "the key is another student's, as after sorting only some columns. Undo that, or"
                " take the sheet from history/.",
            )
        if (cells["question"], key or named) in seen:
            raise sheet.table.fault(row, "this answer has a row already. Delete one of the two.")
        seen.add((cells["question"], key or named))
        cells["key"] = key
        if "version" not in sheet.columns and cells["answer"]:
            cells["version"] = version_of(cells["answer"])
        sheet.entries.append(Entry(sheet.where(row), cells, score))
    return sheet


def read_overrides(out: Path, homework: Outline, encoding: str | None = None) -> Sheet:
    """Read and check overrides.csv."""
    sheet = read_sheet(out / "overrides.csv", OVERRIDES, lambda names: "student" in names, encoding)
    name_lost_columns(sheet, OVERRIDES, OVERRIDES[1:])
    questions = set(map(plain_name, homework.points_by_question()))
    questions |= {plain_name(item.title) for item in homework.items.values()}
    for column in own_columns(sheet, OVERRIDES) if "question" not in sheet.columns else []:
        # Without its question, a question's score would become the final score.
        words = {plain_name(cells[column]) for _, cells in sheet.rows}
        was_renamed = {"score", "extension", "comment"} <= set(sheet.columns)
        if was_renamed or any(
            word in questions or re.fullmatch(r"(q|question)?\d\d?", word) for word in words
        ):
            raise CourseError(
                f"overrides.csv has no column named question: rename '{column}', or add one."
            )
    for row, cells in sheet.rows:
        excused, until = cells["score"].casefold() in EXCUSED, cells["extension"].casefold()
        correct_question(cells, homework)
        score = None if excused else read_score(sheet.table, row, cells, homework)
        try:
            times = [FOREVER] if until in YES else []
            if until not in (*YES, *NO):
                times = readings_of(cells["extension"])
        except ValueError as error:
            problem = (
                f"the extension '{cells['extension']}' is neither `yes` nor a date in a known zone."
            )
            raise sheet.table.fault(
                row, f"{problem} Write it like 2 March 2027 18:00 -05:00."
            ) from error
        reviewed = cells["reviewed"].casefold() in YES
        if not reviewed and cells["reviewed"].casefold() not in NO:
            reason = f"'{cells['reviewed']}' under `reviewed` was not applied. Type yes."
            sheet.warnings.append(Flag(f"{sheet.where(row)}: {reason}", Cause.NOT_APPLIED))
        sheet.entries.append(Entry(sheet.where(row), cells, score, times, reviewed, excused))
    return sheet


def have_entries(out: Path, homework: Outline, encoding: str | None = None) -> bool:
    written = read_written(out, homework, encoding).entries
    marked = any(entry.score is not None or entry.cells["comment"] for entry in written)
    return marked or bool(read_overrides(out, homework, encoding).entries)


def stray_sheets(out: Path, in_use: Sequence[str]) -> list[str]:
    ours = ("written.csv", "overrides.csv", "gradebook.csv", "upload.csv", *in_use)
    return [
        f"{path.name} is not read. Marks count only in written.csv and overrides.csv: if it holds"
        " any, save it as CSV under one of those names."
        for path in sorted(out.glob("*"))
        if path.name not in ours and not path.name.startswith(("~", "."))
        if path.suffix.lower() in SHEET_SUFFIXES or path.name.startswith(("written", "overrides"))
    ]
