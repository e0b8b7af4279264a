"""Following each student from one results folder to the next, and into a table of marks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from course_lib.grading.manual.marks import without_zeros
from course_lib.grading.result import Platform
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.names import comparable, spellings
from course_lib.grading.roster.repositories import without_homework
from course_lib.grading.roster.student_tables import named_by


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
    names += [without_homework(record.name, record.homework)] * (
        grade.student == record.result.student
    )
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


class PersonLookup:
    """Finds the student whom a row of outside marks is about."""

    def __init__(self, people: Sequence[Person]) -> None:
        self.exact: dict[str, set[Person]] = defaultdict(set)
        self.loose: dict[str, set[Person]] = defaultdict(set)
        for person in people:
            ids = [*person.ids.values(), *(grade.student for grade in person.grades.values())]
            for name in ids:
                self.exact[name.casefold()].add(person)
            for name in {*person.names, *map(comparable, ids)}:
                self.loose[without_zeros(name)].add(person)

    def by_name(self, name: str) -> set[Person]:
        if not name.isdecimal() and name.casefold() in self.exact:
            return self.exact[name.casefold()]
        if (plain := without_zeros(comparable(name))) in self.loose:
            return self.loose[plain]
        return {person for each in spellings(name) for person in self.loose.get(each, ())}

    def find(self, names: Sequence[str]) -> Person | None:
        """Return the one student whom all these names fit. Another email is another person."""
        emails = {name.casefold() for name in names if "@" in name}
        found = [
            person
            for person in named_by(names, self.by_name)
            if not emails or "email" not in person.ids or person.ids["email"] in emails
        ]
        return found[0] if len(found) == 1 else None
