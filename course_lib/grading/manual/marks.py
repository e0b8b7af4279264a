"""Whom each row of the instructor's sheets is about. A row that cannot be applied is named."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from course_lib.grading.manual.given_times import GivenTime
from course_lib.grading.manual.sheets import key_of
from course_lib.grading.questions.outline import Outline
from course_lib.grading.result import Cause, Flag
from course_lib.grading.roster.gradebook import GradebookRow
from course_lib.grading.roster.names import comparable, spellings
from course_lib.grading.roster.student_tables import named_by
from course_lib.grading.store.csv_files import Entry
from course_lib.grading.store.records import digest

Target = tuple[GradebookRow, ...]  # one student, or the members of a group
EVERYONE = ("everyone", "everybody", "all", "*")


class StudentLookup:
    """Finds students by a typed name, trying the most exact spelling first."""

    def __init__(self, rows: Sequence[GradebookRow]) -> None:
        self.exact: dict[str, set[Target]] = defaultdict(set)
        self.numbered: dict[str, set[Target]] = defaultdict(set)
        self.loose: dict[str, set[Target]] = defaultdict(set)
        groups: dict[str, list[GradebookRow]] = defaultdict(list)
        for row in rows:
            person = row.member or row.record
            aliases = row.member.known_as() if row.member else []
            own_file = [row.record.name] * (row.student == row.record.result.student)
            self.add((row,), row.student, [*aliases, *own_file, person.platform_id or ""])
            if person.platform_id:
                self.numbered[person.platform_id].add((row,))
            for name in {row.group, row.record.result.student} if row.group else ():
                groups[name].append(row)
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
class ManualMarks:
    """All that the instructor typed, by whom it is about."""

    written: dict[tuple[str, str], Entry] = field(default_factory=dict)  # by question, submission
    overrides: dict[GradebookRow, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    withdrawn: list[Entry] = field(default_factory=list)  # questions that count for nobody
    outdated: set[str] = field(default_factory=set)  # the rows that were typed for other work
    typed_for: dict[str, str] = field(default_factory=dict)  # a hash of each row: one of its work
    times: dict[str, list[datetime]] = field(default_factory=dict)  # each reading, by submission
    not_applied: list[Flag] = field(default_factory=list)

    def refuse(
        self, entry: Entry | GivenTime, reason: str, rows: Iterable[GradebookRow] = ()
    ) -> None:
        flag = Flag(f"{entry.where}, was not applied: {reason}", Cause.NOT_APPLIED)
        if flag not in self.not_applied:
            self.not_applied.append(flag)
        for row in rows:
            row.flags.append(flag)


def assign_entries(
    homework: Outline,
    rows: Sequence[GradebookRow],
    written: Sequence[Entry],
    overrides: Sequence[Entry],
    times: Sequence[GivenTime],
    typed_for: dict[str, str],
) -> ManualMarks:
    """Match each row of the sheets to its students, or note why it cannot be applied."""
    manual, directory = ManualMarks(), StudentLookup(rows)
    place_written(manual, written, rows, directory)
    place_times(manual, times, directory)
    scores: dict[tuple[Target, str], list[Entry]] = defaultdict(list)
    for entry in overrides:
        name, question = entry.cells["student"], entry.cells["question"]
        found = directory.find(name)
        for_everyone = not found and name.casefold() in EVERYONE
        if len(found) != 1 and not for_everyone:
            remedy = "Spell it as gradebook.csv does, or give the `key` from written.csv."
            manual.refuse(entry, f"'{name}' matches {len(found)} students. {remedy}")
        elif question and question not in homework.points_by_question():
            manual.refuse(entry, f"there is no question '{question}'.")
        elif not any(entry.cells[c] for c in ("score", "extension", "comment", "reviewed")):
            manual.refuse(entry, "it has no score, extension or comment.")
        elif for_everyone and (not question or not entry.excused or entry.cells["extension"]):
            manual.refuse(entry, "a row for everyone takes a question, and the score `withdrawn`.")
        elif for_everyone:
            manual.withdrawn.append(entry)
        else:
            scores[next(iter(found)), question].append(entry)
    of_groups: set[str] = set()
    # A group's rows come first, so that a member's own row wins.
    for (target, question), entries in sorted(scores.items(), key=lambda item: -len(item[0][0])):
        in_conflict = len({entry.score for entry in entries} - {None}) > 1
        for entry in sorted(entries, key=lambda e: (bool(e.extension), e.cells["comment"])):
            if in_conflict and entry.score is not None:
                manual.refuse(entry, "another row gives another score. Delete one.", target)
                continue
            for row in target:
                shared = [
                    e for e in manual.overrides[row] if e.where in of_groups and len(target) == 1
                ]
                if question and entry.score is not None and any(map(is_final, shared)):
                    manual.refuse(entry, "the group's final score wins. Give a final score.", [row])
                manual.overrides[row].append(entry)
            of_groups |= {entry.where} if len(target) > 1 else set()
            if entry.score is not None or entry.reviewed:
                bind_to_work(manual, entry, question, target, typed_for)
    return manual


def is_final(entry: Entry) -> bool:
    return entry.score is not None and not entry.cells["question"]


def bind_to_work(
    manual: ManualMarks, entry: Entry, question: str, target: Target, typed_for: dict[str, str]
) -> None:
    """Remember which work an override was typed for, and notice when that work has changed."""
    name = without_zeros(comparable(entry.cells["student"]))
    row_hash = digest(name, question, entry.score, entry.cells["comment"])[:16]
    works = {
        digest(
            row.record.content,
            [m.score for m in row.record.result.marks if question in ("", m.name)],
        )
        for row in target
    }
    work = digest(sorted(works))[:16]
    manual.typed_for[row_hash] = typed_for.get(row_hash, work)
    if manual.typed_for[row_hash] != work:
        manual.outdated.add(entry.where)


def place_times(manual: ManualMarks, times: Sequence[GivenTime], directory: StudentLookup) -> None:
    """Match each row of `--times` to a submission. A member's time is that of the group's work."""
    for time in times:
        found = named_by(time.names, directory.find)
        if len(found) != 1:
            reason = f"'{', '.join(time.names)}' matches {len(found)} students."
            manual.refuse(time, f"{reason} Spell it as gradebook.csv does.")
            continue
        for student in {row.record.result.student for row in found.pop()}:
            manual.times[student] = sorted({*manual.times.get(student, []), *time.readings})


def place_written(
    manual: ManualMarks,
    entries: Sequence[Entry],
    rows: Sequence[GradebookRow],
    directory: StudentLookup,
) -> None:
    """Match each row of written.csv to a written answer."""
    by_key = {key_of(row.record.result.student): row.record.result for row in rows}
    for entry in sorted(entries, key=lambda entry: not entry.cells["key"]):
        question, name = entry.cells["question"], entry.cells["student"]
        result = by_key.get(entry.cells["key"])
        if not entry.cells["key"] and len(found := directory.find(name)) == 1:
            result = next(iter(found))[0].record.result
        if result is None:
            reason = f"'{name}' has no result here. Delete the row if that student has left."
        elif question not in result.written:
            reason = f"'{name}' has no written answer '{question}'. Use overrides.csv."
        elif manual.written.setdefault((question, result.student), entry) is not entry:
            reason = "this answer has a row already. Delete one of the two."
        else:
            continue
        if entry.score is not None or entry.cells["comment"]:
            manual.refuse(entry, reason)
