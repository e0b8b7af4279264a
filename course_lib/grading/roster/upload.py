"""The platform's exported file with our scores in it, to be uploaded there."""

import html
import re
from collections.abc import Sequence

from course_lib.grading.result import Platform
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.members import Roster, cell
from course_lib.spreadsheets import as_csv, number


def filled(roster: Roster, grades: Sequence[FinalGrade], points: float, warnings: list[str]) -> str:
    """Return the platform's exported file with our scores in it.

    A student to whom we give no score gets no row: a blank or an old cell would overwrite whatever
    has been entered on the platform since the export.
    """
    assert roster.grade_column is not None
    table, factor = roster.table, roster.maximum / points if roster.maximum else 1.0
    if not roster.maximum:
        warnings.append(f"{table.name} states no full marks, so upload.csv is out of {points:g}.")
    elif factor != 1:
        scale = f"our {points:g} points are scaled to the platform's {roster.maximum:g}"
        warnings.append(f"In upload.csv, {scale}.")
    if any(grade.left_out and grade.score is not None for grade in grades):
        warnings.append(
            "In upload.csv, a score without a withdrawn question is scaled to full marks."
        )
    width = len(table.header)
    lines = {row.line: [cell(row, column) for column in range(width)] for row in table.rows}
    unscored = {member.row.line for member in roster.members}
    for grade in grades:
        if (member := grade.row.member) is None:
            continue
        if grade.excused and not member.excused and roster.platform is Platform.CANVAS:
            unscored.remove(member.row.line)
            lines[member.row.line][roster.grade_column] = "EX"
        elif grade.excused and not member.excused:
            warnings.append(
                f"{member.name} is excused, which Moodle's worksheet cannot say: tick 'Excluded'"
                " for this grade in Moodle's gradebook."
            )
        if grade.score is None:
            continue
        if member.excused:
            warnings.append(
                f"{member.name} scored {grade.score:g}, but stays excused, and is not uploaded."
            )
            continue
        unscored.remove(member.row.line)
        cells = lines[member.row.line]
        to_all_points = points / grade.full_score if grade.left_out else 1.0
        cells[roster.grade_column] = number(round(grade.score * to_all_points * factor, 2))
        if roster.comment_column is not None:
            cells[roster.comment_column] = with_scores(cells[roster.comment_column], grade)
    columns = roster.upload_columns or range(width)
    kept = (cells for line, cells in lines.items() if line not in unscored)
    return as_csv(([cells[i] for i in columns] for cells in kept), table.separator)


def with_scores(comment: str, grade: FinalGrade) -> str:
    parts = [f"{name}: {score:g}" for name, score in grade.scores.items()]
    ours = "; ".join(parts + [f"late: -{grade.penalty:g}"] * bool(grade.penalty))
    theirs = re.sub(r"\[Scores: [^]]*\]", "", comment).strip()
    return f"{theirs} [Scores: {html.escape(ours)}]".strip() if ours else theirs
