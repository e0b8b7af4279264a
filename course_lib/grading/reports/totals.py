"""The term's gradebook, from the results folders of its homework."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from course_lib.errors import CourseError
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import read_inputs
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Platform
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.names import comparable, spellings
from course_lib.grading.store import outlines, runs
from course_lib.grading.store.settings import Policy
from course_lib.spreadsheets import as_csv, number


@dataclass(eq=False)
class Person:
    ids: dict[str, str] = field(default_factory=dict)  # by kind; two of one kind are two people
    names: set[str] = field(default_factory=set)
    grades: dict[int, FinalGrade] = field(default_factory=dict)  # by the folder's number
    notes: list[str] = field(default_factory=list)


def person_in(grade: FinalGrade, platform: Platform | None) -> Person:
    """Collect a student's IDs and names. Moodle's numbers are left out, since they change."""
    member, record = grade.row.member, grade.row.record
    names = member.known_as() if member else []
    names += [record.name] * (grade.student == record.result.student)
    emails = [name.casefold() for name in names if "@" in name]
    ids = {"email": emails[0]} if emails else {}
    if member and platform is Platform.CANVAS:
        ids["canvas"] = str(member.platform_id)
    elif record.platform is Platform.CANVAS and not grade.row.group:
        ids["canvas"] = str(record.platform_id)
    if member and platform is None:
        ids["login"] = member.name.casefold()
    if platform is Platform.MOODLE and member:
        names = [name for name in names if name != member.row.cells[0]]
    return Person(ids, spellings(*names))


def join(people: list[Person], arrivals: list[Person], folder: int) -> None:
    """Join one folder's students to the earlier ones, by an ID or else by a unique name."""

    def fits(old: Person, new: Person) -> int:
        shared = [old.ids[kind] == new.ids[kind] for kind in old.ids.keys() & new.ids]
        return 2 * any(shared) if shared else int(bool(old.names & new.names))

    earlier = list(people)
    for new in arrivals:
        best = max((fits(old, new) for old in earlier), default=0)
        found = [old for old in earlier if best and fits(old, new) == best]
        rivals = [other for other in arrivals if found and fits(found[0], other) >= best]
        if len(found) == len(rivals) == 1 and folder not in found[0].grades:
            old = found[0]
            old.ids, old.names, old.grades = (
                new.ids | old.ids,
                old.names | new.names,
                old.grades | new.grades,
            )
            continue
        people.append(new)
        for person in (new, *found) if found else ():
            person.notes = ["a namesake cannot be told apart: grade with a roster"]


def weights_for(
    homeworks: Sequence[Outline], folders: Sequence[Path], given: Sequence[str]
) -> list[float]:
    """Parse the weights, in order or as NAME=WEIGHT. Without any, each point weighs the same."""
    words = [word.strip() for text in given for word in text.split(",") if word.strip()]
    if not words:
        return [homework.points() for homework in homeworks]
    if named := dict(word.split("=", 1) for word in words if "=" in word):
        names = [
            (f.resolve().name, h.name, h.name.split("_")[0])
            for h, f in zip(homeworks, folders, strict=True)
        ]
        found = [next((named[n] for n in each if n in named), "") for each in names]
        words = found if len(words) == len(found) else []
    try:
        weights = [float(word.removesuffix("%")) for word in words]
    except ValueError:
        weights = []
    if len(weights) != len(folders) or not all(0 <= w < 1e9 for w in weights) or not sum(weights):
        raise CourseError(
            f"--weights needs a number from 0 up for each of the {len(folders)} folders: give them"
            " in that order, or as NAME=WEIGHT."
        )
    return weights


def total_of(
    person: Person, homeworks: Sequence[Outline], weights: Sequence[float]
) -> float | None:
    """Compute a total in percent, and add notes.

    Missing work is 0, and excused work is left out.
    """
    earned, possible, known = 0.0, 0.0, not person.notes
    for at, (homework, weight) in enumerate(zip(homeworks, weights, strict=True)):
        grade = person.grades.get(at)
        status = grade.result.status if grade else "missing"
        if grade and grade.excused:
            status = "excused"
        if status != "graded":
            person.notes.append(f"{homework.name}: {status}")
        if grade and grade.score is not None and grade.max_score < grade.full_score:
            person.notes.append(f"{homework.name}: not fully marked")
        if status != "excused":
            known &= status == "missing" or not weight or bool(grade and grade.score is not None)
            possible += weight
            earned += weight * ((grade and grade.score) or 0) / ((grade and grade.full_score) or 1)
    return round(100 * earned / possible, 2) if known and possible else None


def totals(folders: Sequence[Path], weights: Sequence[str]) -> tuple[str, list[str]]:
    """Return the term's gradebook as CSV, and what the instructor should be told."""
    homeworks, people, warnings = [outlines.load(f) for f in folders], list[Person](), list[str]()
    names = [homework.name for homework in homeworks]
    if twice := [name for name in names if names.count(name) > 1]:
        raise CourseError(
            f"Two folders hold results of {twice[0]}: give one, or use `course merge`."
        )
    shares = weights_for(homeworks, folders, weights)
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
    lines = []
    for person in people:
        total, grades = total_of(person, homeworks, shares), list(person.grades.values())
        first = next((grade for grade in grades if grade.row.member), grades[0])
        scores = [
            person.grades[at].score if at in person.grades else None for at in range(len(names))
        ]
        lines.append(
            [
                first.student,
                first.row.name,
                *map(number, [*scores, total]),
                "; ".join(person.notes),
            ]
        )
    if noted := sum(bool(person.notes) for person in people):
        warnings.append(f"Students with a note in the last column: {noted}.")
    lines.sort(key=lambda line: comparable(line[1]))
    return as_csv([["student", "name", *names, "total", "notes"], *lines]), warnings
