"""Writing the two sheets for an instructor to fill in, with all that was typed in them so far."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.grading.execution.marking import Result
from course_lib.grading.questions.homework import Homework
from course_lib.grading.reports.cells import as_csv, number
from course_lib.grading.reports.history import replace_sheet
from course_lib.grading.reports.sheets import OVERRIDES, WRITTEN, Entry, Sheet, key_of, version_of

LONGEST_ANSWER = 30_000  # characters; a spreadsheet's cell holds little more
BOM = "\ufeff"  # without it, Excel takes UTF-8 for another encoding


def write_sheets(
    out: Path,
    homework: Homework,
    results: Sequence[Result],
    earlier: Sheet,
    placed: Mapping[tuple[str, str], Entry],
) -> None:
    """`placed` has the earlier rows by question and submission. The other rows are kept last."""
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
                "rubric": homework.rubric(question),
                "key": key_of(result.student),
            }
            rows.append(cells if marked else cells | {"version": version_of(answer)})
    rewritten = set(map(id, placed.values()))
    rows += [entry.cells for entry in earlier.entries if id(entry) not in rewritten]
    columns = list(dict.fromkeys([*WRITTEN, *earlier.columns]))
    if rows:
        lines = [columns, *([cells.get(name, "") for name in columns] for cells in rows)]
        replace_sheet(out / "written.csv", BOM + as_csv(lines))
    if not (out / "overrides.csv").exists():
        write_atomically(out / "overrides.csv", BOM + as_csv([OVERRIDES]))
