"""The two sheets that an instructor fills in. Nothing entered in them is ever dropped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from course_lib.datasets.tables import Row, Table, plain_name, read_table
from course_lib.encodings import is_utf8
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.execution.marking import Result
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports.cells import as_csv, from_text, number
from course_lib.grading.reports.records import digest

FORMAT = 1  # of both sheets; it begins each cell of the column `key`
WRITTEN = (
    "question",
    "student",
    "answer",
    "score",
    "comment",
    "points",
    "rubric",
    "key",
    "version",
)
OVERRIDES = ("student", "question", "score", "extension", "comment")
LONGEST_ANSWER = 30_000  # characters; a spreadsheet's cell holds little more


@dataclass(frozen=True)
class Entry:
    line: int
    cells: dict[str, str]  # by column, the instructor's own columns too
    score: float | None
    extension: datetime | None = None


def key_of(student: str) -> str:
    """A spreadsheet turns the name 007 into 7, and leaves this alone."""
    return f"k{FORMAT}-{digest(student)[:12]}"


def version_of(answer: str) -> str:
    return f"v{digest(answer)[:8]}"


def open_sheet(path: Path, encoding: str | None) -> Table:
    """We write UTF-8, so `encoding` applies only if a spreadsheet has changed that."""
    return read_table(path, encoding=None if is_utf8(path.read_bytes()) else encoding)


def encoding_notes(out: Path, encoding: str | None) -> list[str]:
    paths = [path for name in ("written.csv", "overrides.csv") if (path := out / name).exists()]
    return [note for path in paths for note in open_sheet(path, encoding).encoding_notes]


def read_sheet(
    path: Path, columns: Sequence[str], needed: Sequence[str], encoding: str | None
) -> tuple[Table, list[tuple[Row, dict[str, str]]]]:
    table = (
        open_sheet(path, encoding) if path.exists() else Table(path.name, [Row(1, list(columns))])
    )
    top = next(
        (i for i, r in enumerate(table.rows) if set(needed) <= set(map(plain_name, r.cells))), None
    )
    if top is None:
        raise CourseError(f"{path.name} needs the columns {', '.join(needed)}: restore its header.")
    if top == len(table.rows) - 1:
        return table, []
    table = table.starting_at(top, header=True)
    names = [
        plain_name(n) if plain_name(n) in columns else n or f"column {i + 1}"
        for i, n in enumerate(table.header)
    ]
    blank = dict.fromkeys(columns, "")
    return table, [
        (row, blank | dict(zip(names, map(from_text, row.cells), strict=True)))
        for row in table.rows
    ]


def read_score(table: Table, row: Row, cells: dict[str, str], homework: Homework) -> float | None:
    if not cells["score"]:
        return None
    points = homework.points_by_question() | {"": homework.points()}
    question = next(
        (name for name in points if name.casefold() == cells["question"].casefold()), None
    )
    if question is None:
        raise table.fault(
            row,
            f"there is no question '{cells['question']}'. Choose from"
            f" {', '.join(homework.points_by_question())}.",
        )
    cells["question"], text = question, cells["score"].replace(",", ".")
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text) or float(text) > points[question]:
        raise table.fault(
            row,
            f"the score '{cells['score']}' is not a number from 0 to {points[question]:g}."
            " Correct it.",
        )
    return float(text)


def read_written(
    out: Path, homework: Homework, encoding: str | None = None
) -> dict[tuple[str, str], Entry]:
    """By question and key."""
    table, rows = read_sheet(out / "written.csv", WRITTEN, ("question", "key", "score"), encoding)
    entries: dict[tuple[str, str], Entry] = {}
    for row, cells in rows:
        entry = Entry(row.line, cells, read_score(table, row, cells, homework))
        cells["key"] = cells["key"].lower() or key_of(cells["student"])
        if not cells["key"].startswith(f"k{FORMAT}-"):
            raise table.fault(
                row, "the key was changed, or comes from a newer course_lib. Clear it."
            )
        if entries.setdefault((cells["question"], cells["key"]), entry) is not entry:
            raise table.fault(row, "this answer has a row already. Delete one of the two.")
    return entries


def read_overrides(out: Path, homework: Homework, encoding: str | None = None) -> list[Entry]:
    table, rows = read_sheet(out / "overrides.csv", OVERRIDES, ("student",), encoding)
    entries = []
    for row, cells in rows:
        try:
            for_ever = cells["extension"].casefold() in ("yes", "true", "x")
            refused = cells["extension"].casefold() in ("", "no", "false")
            until = (
                None if refused else parse_time("9999-01-01" if for_ever else cells["extension"])
            )
        except ValueError as error:
            raise table.fault(
                row, "an extension is `yes`, or a time such as 2027-03-01 18:00. Correct it."
            ) from error
        entries.append(Entry(row.line, cells, read_score(table, row, cells, homework), until))
    return entries


def have_entries(out: Path, homework: Homework, encoding: str | None = None) -> bool:
    marked = any(
        entry.score is not None for entry in read_written(out, homework, encoding).values()
    )
    return marked or bool(read_overrides(out, homework, encoding))


def parse_time(text: str) -> datetime:
    """Local time unless it names a zone. A bare date lasts to its end."""
    return datetime.fromisoformat(f"{text} 23:59:59" if len(text) == 10 else text).astimezone()


def write_sheets(
    out: Path, homework: Homework, results: Sequence[Result], earlier: dict[tuple[str, str], Entry]
) -> None:
    sheet, left = [], dict(earlier)
    for question, points in homework.written().items():
        for result in (result for result in results if question in result.written):
            answer, entry = (
                result.written[question],
                left.pop((question, key_of(result.student)), None),
            )
            cells = dict(entry.cells) if entry else {}
            marked = entry is not None and entry.score is not None and cells["version"]
            cells |= {
                "question": question,
                "student": result.student,
                "answer": answer[:LONGEST_ANSWER],
                "points": number(points),
                "rubric": homework.rubric(question),
                "key": key_of(result.student),
            }
            sheet.append(cells if marked else cells | {"version": version_of(answer)})
    sheet += [entry.cells for entry in left.values()]
    columns = list(dict.fromkeys([*WRITTEN, *(name for cells in sheet for name in cells)]))
    if sheet:  # with a mark at the front, without which Excel takes UTF-8 for another encoding
        write_atomically(
            out / "written.csv",
            "\ufeff" + as_csv([columns, *([c.get(n, "") for n in columns] for c in sheet)]),
        )
    if not (out / "overrides.csv").exists():
        write_atomically(out / "overrides.csv", "\ufeff" + as_csv([OVERRIDES]))
