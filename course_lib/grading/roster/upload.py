"""The platform's exported file with our scores in it, to be uploaded there."""

import html
import re
from collections.abc import Sequence

from course_lib.grading.roster.gradebook import Standing
from course_lib.grading.roster.members import Roster
from course_lib.spreadsheets import as_csv, number


def filled(roster: Roster, rows: Sequence[Standing], points: float, warnings: list[str]) -> str:
    """Without a score, or for an excused student, a cell stays as it was exported."""
    assert roster.grade_column is not None
    table, factor = roster.table, roster.maximum / points if roster.maximum else 1.0
    if not roster.maximum:
        warnings.append(f"{table.name} states no full marks, so upload.csv is out of {points:g}.")
    elif factor != 1:
        scale = f"our {points:g} points are scaled to the platform's {roster.maximum:g}"
        warnings.append(f"In upload.csv, {scale}.")
    width = len(table.header)
    lines = {row.line: row.cells + [""] * (width - len(row.cells)) for row in table.rows}
    for row in rows:
        if (member := row.seat.member) is None or row.score is None:
            continue
        if member.excused:
            warnings.append(f"{member.name} scored {row.score:g}, but stays excused in upload.csv.")
            continue
        cells = lines[member.row.line]
        cells[roster.grade_column] = number(round(row.score * factor, 2))
        if roster.comment_column is not None:
            cells[roster.comment_column] = with_scores(cells[roster.comment_column], row)
    columns = roster.upload_columns or range(width)
    return as_csv(([cells[i] for i in columns] for cells in lines.values()), table.separator)


def with_scores(comment: str, row: Standing) -> str:
    parts = [f"{name}: {score:g}" for name, score in row.scores.items()]
    ours = "; ".join(parts + [f"late: -{row.penalty:g}"] * bool(row.penalty))
    theirs = re.sub(r"\[Scores: [^]]*\]", "", comment).strip()
    return f"{theirs} [Scores: {html.escape(ours)}]".strip() if ours else theirs
