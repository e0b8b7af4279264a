"""Writing the two sheets for an instructor to fill in, with all that was typed in them so far."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.manual.sheets import OVERRIDES, key_of, version_of
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag, Result
from course_lib.grading.roster.names import comparable
from course_lib.grading.store.csv_files import WRITTEN, Entry, Sheet
from course_lib.grading.store.history import replace_sheet
from course_lib.spreadsheets import as_csv, number

LONGEST_ANSWER = 30_000  # characters; a spreadsheet's cell holds little more
BOM = "\ufeff"  # without it, Excel takes UTF-8 for another encoding


def sheet_text(columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> str:
    return BOM + as_csv([columns, *([cells.get(name, "") for name in columns] for cells in rows)])


def typed_over_our_cells(
    homework: Outline, results: Sequence[Result], placed: Mapping[tuple[str, str], Entry]
) -> Iterator[Flag]:
    """Flag what was typed into columns that we rewrite. `homework` is as at the last writing."""
    answers = {(name, r.student): text for r in results for name, text in r.written.items()}
    for (question, student), entry in placed.items():
        if (item := homework.items.get(question)) is None:
            continue
        ours = {"points": number(item.points), "rubric": item.rubric}
        if entry.cells["version"] == version_of(answers[question, student]):
            ours["answer"] = answers[question, student][:LONGEST_ANSWER]
        for column, text in ours.items():
            typed = re.sub(r"^(\d+)[.,]0+$", r"\1", entry.cells[column])
            if typed and comparable(typed) != comparable(text):
                reason = (
                    f"{entry.where}: what was typed under `{column}` was not applied, and is now"
                    " only in history/. Use the columns `score` and `comment`."
                )
                yield Flag(reason, Cause.NOT_APPLIED)


def write_sheets(
    out: Path,
    homework: Outline,
    results: Sequence[Result],
    earlier: Sheet,
    placed: Mapping[tuple[str, str], Entry],
) -> None:
    """Write written.csv with every earlier entry kept, and create overrides.csv.

    `placed` has the earlier rows by question and submission. The other rows are kept last.
    """
    rows = []
    for question, points in homework.written().items():
        for result in (result for result in results if question in result.written):
            answer, entry = result.written[question], placed.get((question, result.student))
            cells = dict(entry.cells) if entry else {}
            marked = entry is not None and entry.score is not None and cells["version"]
            cells |= {
                "question": question,
                "student": result.student,
                "answer": answer[:LONGEST_ANSWER],
                "points": number(points),
                "rubric": homework.items[question].rubric,
                "key": key_of(result.student),
            }
            rows.append(cells if marked else cells | {"version": version_of(answer)})
    rewritten = set(map(id, placed.values()))
    rows += [entry.cells for entry in earlier.entries if id(entry) not in rewritten]
    columns = list(dict.fromkeys([*WRITTEN, *earlier.columns]))
    if rows:
        replace_sheet(out / "written.csv", sheet_text(columns, rows))
    if not (out / "overrides.csv").exists():
        write_atomically(out / "overrides.csv", sheet_text(OVERRIDES, []))
