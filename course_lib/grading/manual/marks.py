"""Whom each row of the instructor's sheets is about. A row that cannot be applied is named."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from course_lib.grading.manual.sheets import key_of
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag
from course_lib.grading.roster.gradebook import Seat
from course_lib.grading.roster.names import comparable, spellings
from course_lib.grading.store.csv_files import Entry
from course_lib.grading.store.records import digest

Target = tuple[Seat, ...]  # one student, or the members of a group


class Directory:
    """Finds students by a typed name, trying the most exact spelling first."""

    def __init__(self, seats: Sequence[Seat]) -> None:
        self.exact: dict[str, set[Target]] = defaultdict(set)
        self.numbered: dict[str, set[Target]] = defaultdict(set)
        self.loose: dict[str, set[Target]] = defaultdict(set)
        groups: dict[str, list[Seat]] = defaultdict(list)
        for seat in seats:
            person = seat.member or seat.record
            aliases = seat.member.known_as() if seat.member else []
            own_file = [seat.record.name] * (seat.student == seat.record.result.student)
            self.add((seat,), seat.student, [*aliases, *own_file, person.platform_id or ""])
            if person.platform_id:
                self.numbered[person.platform_id].add((seat,))
            for name in {seat.group, seat.record.result.student} if seat.group else ():
                groups[name].append(seat)
        for name, members in groups.items():
            if name not in self.exact:
                self.add(tuple(members), name, [])

    def add(self, target: Target, student: str, aliases: Iterable[str]) -> None:
        self.exact[student].add(target)
        self.exact[key_of(student)].add(target)
        for name in spellings(student, *aliases):
            self.loose[name].add(target)
            self.loose[without_zeros(name)].add(target)

    def find(self, name: str) -> set[Target]:
        loose = self.loose.get(comparable(name), set())
        if name.isdecimal() and not name.startswith("0"):  # a spreadsheet may have made it of 007
            return loose
        by_number = self.numbered.get(name.rpartition("_")[2])
        return self.exact.get(name) or loose or by_number or set()


def without_zeros(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else name


@dataclass
class Typed:
    """All that the instructor typed, by whom it is about."""

    written: dict[tuple[str, str], Entry] = field(default_factory=dict)  # by question, submission
    overrides: dict[Seat, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    outdated: set[str] = field(default_factory=set)  # the rows that were typed for other work
    typed_for: dict[str, str] = field(default_factory=dict)  # a hash of each row: one of its work
    not_applied: list[Flag] = field(default_factory=list)

    def refuse(self, entry: Entry, reason: str, seats: Iterable[Seat] = ()) -> None:
        flag = Flag(f"{entry.where}, was not applied: {reason}", Cause.NOT_APPLIED)
        self.not_applied += [flag] * (flag not in self.not_applied)
        for seat in seats:
            seat.flags.append(flag)


def assign_entries(
    homework: Outline,
    seats: Sequence[Seat],
    written: Sequence[Entry],
    overrides: Sequence[Entry],
    typed_for: dict[str, str],
) -> Typed:
    typed, directory = Typed(), Directory(seats)
    place_written(typed, written, seats, directory)
    scores: dict[tuple[Target, str], list[Entry]] = defaultdict(list)
    for entry in overrides:
        name, question = entry.cells["student"], entry.cells["question"]
        found = directory.find(name)
        if len(found) != 1:
            remedy = "Spell it as gradebook.csv does, or give the `key` from written.csv."
            typed.refuse(entry, f"'{name}' matches {len(found)} students. {remedy}")
        elif question and question not in homework.points_by_question():
            typed.refuse(entry, f"there is no question '{question}'.")
        elif entry.score is None and not any(
            entry.cells[c] for c in ("extension", "comment", "reviewed")
        ):
            typed.refuse(entry, "it has no score, extension or comment.")
        else:
            scores[next(iter(found)), question].append(entry)
    of_groups: set[str] = set()
    # A group's rows come first, so that a member's own row wins.
    for (target, question), entries in sorted(scores.items(), key=lambda item: -len(item[0][0])):
        in_conflict = len({entry.score for entry in entries} - {None}) > 1
        for entry in sorted(entries, key=lambda e: (bool(e.extension), e.cells["comment"])):
            if in_conflict and entry.score is not None:
                typed.refuse(entry, "another row gives another score. Delete one.", target)
                continue
            for seat in target:
                shared = [
                    e for e in typed.overrides[seat] if e.where in of_groups and len(target) == 1
                ]
                if question and entry.score is not None and any(map(is_final, shared)):
                    typed.refuse(entry, "the group's final score wins. Give a final score.", [seat])
                typed.overrides[seat].append(entry)
            of_groups |= {entry.where} if len(target) > 1 else set()
            if entry.score is not None or entry.reviewed:
                bind_to_work(typed, entry, question, target, typed_for)
    return typed


def is_final(entry: Entry) -> bool:
    return entry.score is not None and not entry.cells["question"]


def bind_to_work(
    typed: Typed, entry: Entry, question: str, target: Target, typed_for: dict[str, str]
) -> None:
    name = without_zeros(comparable(entry.cells["student"]))
    row = digest(name, question, entry.score, entry.cells["comment"])[:16]
    works = {
        digest(
            seat.record.content,
            [m.score for m in seat.record.result.marks if question in ("", m.name)],
        )
        for seat in target
    }
    work = digest(sorted(works))[:16]
    typed.typed_for[row] = typed_for.get(row, work)
    if typed.typed_for[row] != work:
        typed.outdated.add(entry.where)


def place_written(
    typed: Typed, entries: Sequence[Entry], seats: Sequence[Seat], directory: Directory
) -> None:
    by_key = {key_of(seat.record.result.student): seat.record.result for seat in seats}
    for entry in sorted(entries, key=lambda entry: not entry.cells["key"]):
        question, name = entry.cells["question"], entry.cells["student"]
        result = by_key.get(entry.cells["key"])
        if not entry.cells["key"] and len(found := directory.find(name)) == 1:
            result = next(iter(found))[0].record.result
        if result is None:
            reason = f"'{name}' has no result here. Delete the row if that student has left."
        elif question not in result.written:
            reason = f"'{name}' has no written answer '{question}'. Use overrides.csv."
        elif typed.written.setdefault((question, result.student), entry) is not entry:
            reason = "this answer has a row already. Delete one of the two."
        else:
            continue
        if entry.score is not None or entry.cells["comment"]:
            typed.refuse(entry, reason)
