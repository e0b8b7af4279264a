"""The class list: matching submissions to it, and filling it in for upload."""

import html
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from course_lib.datasets.tables import Row, Table, plain_name
from course_lib.grading.execution.marking import Result
from course_lib.grading.reports.cells import as_csv, number
from course_lib.grading.reports.records import Record
from course_lib.grading.reports.standing import Standing


def comparable(name: str) -> str:
    """Without case, accents or punctuation: Canvas turns "Müller, Jo" into mullerjo."""
    return plain_name(unicodedata.normalize("NFKD", name))


@dataclass
class Member:
    row: Row
    name: str
    platform_id: str | None = None
    aliases: Sequence[str] = ()
    late: bool = False
    student: str | None = None  # as the gradebook names them


@dataclass
class Roster:
    table: Table  # with its header as the first row
    members: list[Member]
    grade_column: int | None = None
    comment_column: int | None = None
    maximum: float | None = None  # the platform's own full marks
    unmatched: set[str] = field(default_factory=set)

    def with_the_missing(self, records: Mapping[str, Record], homework: str) -> dict[str, Record]:
        """Match by the platform's number or, without one, by a name that only one member has."""
        everybody = dict(records)
        by_alias: dict[str, list[Member]] = {}
        for member in self.members:
            for alias in {
                comparable(a) for a in (member.name, member.platform_id or "", *member.aliases)
            }:
                by_alias.setdefault(alias, []).append(member)
        by_id = {member.platform_id: [member] for member in self.members if member.platform_id}
        for student, record in records.items():
            if record.platform_id and by_id:
                found = by_id.get(record.platform_id, [])
            else:
                names = filter(
                    None, map(comparable, (record.platform_id or "", student, record.name))
                )
                found = next((by_alias[name] for name in names if name in by_alias), [])
            if len(found) == 1 and found[0].student is None:
                found[0].student = student
                everybody[student] = replace(record, late=record.late or found[0].late)
            else:
                self.unmatched.add(student)
        for member in (member for member in self.members if member.student is None):
            student = "_".join(filter(None, [member.name, member.platform_id]))
            member.student = (
                student if student not in everybody else f"{student} (line {member.row.line})"
            )
            everybody[member.student] = Record(
                homework,
                Result(member.student, "missing", notes=["Nothing was handed in."]),
                member.name,
                member.platform_id,
            )
        return everybody

    def flag_strangers(self, rows: Sequence[Standing]) -> list[str]:
        for row in (row for row in rows if row.student in self.unmatched):
            row.result.flag("This work matches no one row of the roster.")
        return [
            f"Submissions that match no one row of {self.table.name}: {len(self.unmatched)}."
        ] * bool(self.unmatched)

    def filled(self, rows: Sequence[Standing], points: float, warnings: list[str]) -> str:
        """The exported file with our scores in it. Without a score, a cell is untouched."""
        assert self.grade_column is not None
        factor = self.maximum / points if self.maximum else 1.0
        if not self.maximum:
            warnings.append(
                f"{self.table.name} states no full marks, so upload.csv is out of {points:g}."
            )
        elif factor != 1:
            warnings.append(
                f"In upload.csv, our {points:g} points are scaled to the platform's"
                f" {self.maximum:g}."
            )
        width = max(len(self.table.rows[0].cells), self.grade_column + 1)
        lines = {row.line: row.cells + [""] * (width - len(row.cells)) for row in self.table.rows}
        standing = {row.student: row for row in rows}
        for member in self.members:
            row, cells = standing[member.student or ""], lines[member.row.line]
            if row.score is not None:
                cells[self.grade_column] = number(round(row.score * factor, 2))
            if row.score is not None and self.comment_column is not None:
                parts = [f"{name}: {score:g}" for name, score in row.scores.items()]
                ours = "; ".join(parts + [f"late: -{row.penalty:g}"] * bool(row.penalty))
                theirs = re.sub(r"\[Scores: [^]]*\]", "", cells[self.comment_column]).strip()
                cells[self.comment_column] = f"{theirs} [Scores: {html.escape(ours)}]".strip()
        return as_csv(lines.values(), self.table.separator)
