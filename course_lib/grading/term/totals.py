"""The term's gradebook, from the results folders of its homework and from outside marks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import read_inputs
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.names import comparable
from course_lib.grading.store import outlines, runs
from course_lib.grading.store.settings import Policy
from course_lib.grading.term.outside_marks import MarksRow, read_outside_marks
from course_lib.grading.term.people import Person, PersonLookup, join, person_in
from course_lib.grading.term.weights import Assessment, Group, Rules, groups_of
from course_lib.spreadsheets import as_csv, number


@dataclass
class Transcript:
    """One student's results. An excused assessment has no share, and is not unknown either."""

    notes: list[str]
    scores: dict[Assessment, float | None] = field(default_factory=dict)
    shares: dict[Assessment, float] = field(default_factory=dict)  # of the full marks
    unknown: set[Assessment] = field(default_factory=set)

    def add_homework(self, homework: Assessment, grade: FinalGrade | None) -> None:
        """Add a homework's grade. Missing work is 0."""
        status = "missing" if grade is None else "excused" if grade.excused else grade.result.status
        if status != "graded":
            self.notes.append(f"{homework.name}: {status}")
        self.scores[homework] = grade.score if grade else None
        if status == "excused":
            return
        if grade and grade.score is not None:
            self.shares[homework] = grade.score / (grade.full_score or 1)
            if grade.max_score < grade.full_score:
                self.notes.append(f"{homework.name}: not fully marked")
        elif status == "missing":
            self.shares[homework] = 0.0
        else:
            self.unknown.add(homework)

    def add_outside(self, assessment: Assessment, row: MarksRow | None) -> None:
        """Add an outside mark. A student without one may have sat the exam, so it is not 0."""
        self.scores[assessment] = score = row.scores[assessment] if row else None
        if score is not None:
            self.shares[assessment] = score / assessment.points
            return
        self.notes.append(f"{assessment.name}: {'excused' if row else 'no mark'}")
        if not row:
            self.unknown.add(assessment)

    def percent_in(self, groups: Sequence[Group]) -> float | None:
        """Return the weighted mean of groups. The weight of an excused one goes to the others."""
        if len(groups) > 1:
            groups = [group for group in groups if group.weight]
        if any(self.unknown.intersection(group.members) for group in groups):
            return None
        parts = [(g.weight or 1, s) for g in groups if (s := g.share(self.shares)) is not None]
        possible = sum(weight for weight, _ in parts)
        return round(100 * sum(w * share for w, share in parts) / possible, 2) if parts else None


@dataclass
class Totals:
    gradebook: str  # as CSV
    method: list[str]  # a line for each group
    warnings: list[str]


def read_people(
    homeworks: Sequence[Outline], folders: Sequence[Path], warnings: list[str]
) -> list[Person]:
    """Compute each folder's final grades, and join them by student."""
    people: list[Person] = []
    for at, (homework, folder) in enumerate(zip(homeworks, folders, strict=True)):
        runs.require_finished(folder)
        inputs = read_inputs(homework, folder, Policy())
        grades, manual = final_grades(homework, runs.current_records(folder, homework.name), inputs)
        told = [*inputs.written.warnings, *inputs.overrides.warnings, *manual.not_applied]
        warnings += [f"In {folder}: {warning}" for warning in told]
        arrivals = [
            person_in(grade, inputs.roster.platform if inputs.roster else None) for grade in grades
        ]
        for person, grade in zip(arrivals, grades, strict=True):
            person.grades[at] = grade
        join(people, arrivals, at)
    return people


def place_marks(
    rows: Sequence[MarksRow], people: Sequence[Person], warnings: list[str]
) -> dict[tuple[Person, Assessment], MarksRow]:
    """Match each row of outside marks to a student, or name it."""
    lookup = PersonLookup(people)
    placed: dict[tuple[Person, Assessment], MarksRow] = {}
    for row in rows:
        if (person := lookup.find(row.names)) is None:
            reason = (
                f"{row.where}, was not applied: '{', '.join(row.names)}' matches no one student."
                " Spell it as a gradebook.csv does, or grade with a roster that has this student."
            )
            warnings.append(Flag(reason, Cause.NOT_APPLIED))
            continue
        for assessment in row.scores:
            if (first := placed.setdefault((person, assessment), row)) is not row:
                raise CourseError(
                    f"{row.where}: this student's {assessment.name} is in {first.where} too."
                    " Delete one, or add a column of IDs if they are two people."
                )
    return placed


def describe(group: Group, groups: Sequence[Group]) -> str:
    members = ", ".join(f"{each.name} (out of {each.points:g})" for each in group.members)
    percent = round(100 * group.weight / sum(each.weight for each in groups), 2)
    return f"{percent:g}%: {members}" + f", without the lowest {group.drop_lowest}" * bool(
        group.drop_lowest
    )


def totals(
    folders: Sequence[Path], rules: Rules, marks: Sequence[Path], encoding: str | None
) -> Totals:
    """Compute the term's gradebook. `marks` are the tables of outside marks."""
    outline_of = [outlines.load(folder) for folder in folders]
    homeworks = [
        Assessment(each.name, each.points(), (each.name.split("_")[0], folder.resolve().name))
        for each, folder in zip(outline_of, folders, strict=True)
    ]
    tables = [read_outside_marks(path, encoding) for path in marks]
    outside = [assessment for table in tables for assessment in table.assessments]
    assessments = [*homeworks, *outside]
    refuse_repeats(homeworks, outside)
    groups = groups_of(assessments, rules)
    warnings = [warning for table in tables for warning in table.warnings]
    people = read_people(outline_of, folders, warnings)
    placed = place_marks([row for table in tables for row in table.rows], people, warnings)

    shown = [group for group in groups if group.name in rules.groups]
    drops = any(group.drop_lowest for group in groups)
    lines = []
    for person in people:
        transcript = Transcript(list(person.notes))
        for at, homework in enumerate(homeworks):
            transcript.add_homework(homework, person.grades.get(at))
        for assessment in outside:
            transcript.add_outside(assessment, placed.get((person, assessment)))
        percents = [transcript.percent_in(each) for each in [*([g] for g in shown), groups]]
        dropped = [
            each.name
            for group in groups
            if not transcript.unknown.intersection(group.members)
            for each in group.dropped(transcript.shares)
        ]
        grades = list(person.grades.values())
        first = next((grade for grade in grades if grade.row.member), grades[0])
        lines.append(
            [
                first.student,
                first.row.name,
                *(number(transcript.scores[each]) for each in assessments),
                *(number(None if person.notes else percent) for percent in percents),
                *[", ".join(dropped)] * drops,
                "; ".join(transcript.notes),
            ]
        )
    if noted := sum(bool(line[-1]) for line in lines):
        warnings.append(f"Students with a note in the last column: {noted}.")
    if empty := sum(not line[-2 - drops] for line in lines):
        warnings.append(f"Students without a total: {empty}.")
    lines.sort(key=lambda line: comparable(line[1]))
    header = ["student", "name", *(each.name for each in assessments)]
    header += [*(f"{group.name} (%)" for group in shown), "total", *["dropped"] * drops, "notes"]
    return Totals(as_csv([header, *lines]), [describe(g, groups) for g in groups], warnings)


def refuse_repeats(homeworks: Sequence[Assessment], outside: Sequence[Assessment]) -> None:
    names = [homework.name for homework in homeworks]
    if twice := [name for name in names if names.count(name) > 1]:
        raise CourseError(
            f"Two folders hold results of {twice[0]}: give one, or use `course merge` for shards"
            " and `course join` for markers' copies."
        )
    taken = {comparable(name) for each in homeworks for name in (each.name, *each.aliases)}
    for each in outside:
        if comparable(each.name) in taken:
            raise CourseError(
                f"{each.name} would count twice: delete or rename one of its columns."
            )
        taken.add(comparable(each.name))
