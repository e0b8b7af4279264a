"""What the marking page shows, and the saving of one mark into the results folder's sheets."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.grading.manual import journal, mark_log, markup
from course_lib.grading.manual.comments import Comment, numbered_comments
from course_lib.grading.manual.final_grades import final_grades
from course_lib.grading.manual.inputs import lock, read_inputs
from course_lib.grading.manual.marks import StudentLookup
from course_lib.grading.manual.sheet_writing import sheet_text
from course_lib.grading.manual.sheets import OVERRIDES, as_score, key_of, version_of
from course_lib.grading.result import Part, Record, Result, reasons
from course_lib.grading.roster.gradebook import FinalGrade
from course_lib.grading.roster.names import comparable
from course_lib.grading.store import outlines, outputs, runs
from course_lib.grading.store.csv_files import Entry, Sheet
from course_lib.grading.store.history import keep_copy
from course_lib.grading.store.settings import Policy
from course_lib.spreadsheets import number

HOW_TO_CLEAR = "To clear this flag, type a score, even the same one, and press Enter."
HOW_TO_CLEAR_ALL = "To clear that, add this student to overrides.csv with `yes` under `reviewed`."


class Conflict(Exception):
    """The mark or the answer changed after the page showed it."""


@dataclass
class AnswerToMark:
    """One submission's answer to one question."""

    grade: FinalGrade
    question: str
    sheet: Sheet
    entry: Entry | None
    name_in_sheet: str

    @property
    def result(self) -> Result:
        return self.grade.result

    @property
    def version(self) -> str:
        texts = self.result.written | self.result.code
        return version_of(texts.get(self.question, ""))

    @property
    def typed(self) -> journal.ScoreAndComment:
        return journal.typed_in(self.entry) if self.entry else (None, "")

    def state(self, *, names: bool) -> dict[str, Any]:
        marks = [mark for mark in self.result.marks if mark.name == self.question]
        flags = [flag for flag in self.result.flags if flag.question == self.question]
        automatic = marks[0].score if marks else 0.0 if self.question in self.result.blank else None
        # A flag on the whole submission may quote a file's name, and so the student's.
        general = [flag for flag in self.result.flags if flag.question is None and names]
        lines = [*flags, HOW_TO_CLEAR] if flags else []
        lines += [*general, HOW_TO_CLEAR_ALL] if general else []
        return {
            "key": key_of(self.result.student),
            "name": (self.grade.row.group or self.grade.row.name) if names else None,
            "score": number(self.typed[0]),
            "comment": self.typed[1],
            "version": self.version,
            "automatic": automatic,
            "flags": flags,
            "flag_lines": lines,
            "done": not flags and (automatic is not None or self.typed[0] is not None),
        }


def find_answer(answers: dict[str, AnswerToMark], key: str) -> AnswerToMark:
    if key not in answers:
        raise CourseError("This answer is no longer in the results folder: reload the page.")
    return answers[key]


class MarkingSession:
    """Every call reads the sheets again: a spreadsheet or the grader may have changed them."""

    def __init__(self, out: Path, marker: str | None = None) -> None:
        self.out, self.outline = out, outlines.load(out)
        self.marker = marker or mark_log.user_name()
        self.records: dict[str, Record] = {}
        self.read_at: object = None
        self.last_written: dict[str, bytes] = {}
        self.answers_to_mark()

    def current_records(self) -> dict[str, Record]:
        times = sorted((p.name, p.stat().st_mtime_ns) for p in self.out.glob("results/*.json"))
        if times != self.read_at:
            self.outline = outlines.load(self.out)
            self.records, self.read_at = runs.current_records(self.out, self.outline.name), times
        return self.records

    def answers_to_mark(self) -> dict[str, dict[str, AnswerToMark]]:
        """Read the folder, and return its answers by question and student key."""
        records = self.current_records()
        inputs = read_inputs(self.outline, self.out, Policy())
        grades, manual = final_grades(self.outline, records, inputs)
        self.warnings = [*inputs.written.warnings, *inputs.overrides.warnings, *manual.not_applied]
        directory = StudentLookup([grade.row for grade in grades])
        found: dict[str, dict[str, AnswerToMark]] = {name: {} for name in self.outline.items}
        for grade in grades:
            student, key = grade.result.student, key_of(grade.result.student)
            target = directory.find(key)
            name = student if directory.find(student) == target else key
            counted = set() if "" in grade.left_out else found.keys() - grade.left_out
            for question in grade.result.written.keys() & counted:
                entry = manual.written.get((question, student))
                found[question].setdefault(
                    key, AnswerToMark(grade, question, inputs.written, entry, student)
                )
            own = [
                e
                for e in manual.overrides[grade.row]
                if directory.find(e.cells["student"]) == target
            ]
            for question in {mark.name for mark in grade.result.marks} & counted:
                entry = next((e for e in own if e.cells["question"] == question), None)
                found[question].setdefault(
                    key, AnswerToMark(grade, question, inputs.overrides, entry, name)
                )
        return found

    def overview(self, question: str | None, *, names: bool) -> dict[str, Any]:
        """Return what the page shows for one question: students, rubric and comments."""
        answers, items = self.answers_to_mark(), self.outline.items
        order = sorted(items, key=lambda name: not items[name].by_hand)
        question = question if question in items else order[0]
        assert question is not None
        states = {n: [s.state(names=names) for s in answers[n].values()] for n in order}
        return {
            "homework": self.outline.name,
            "questions": [
                {
                    "name": name,
                    "title": items[name].title,
                    "by_hand": items[name].by_hand,
                    "done": sum(each["done"] for each in states[name]),
                    "count": len(states[name]),
                }
                for name in order
            ],
            "question": question,
            "points": items[question].points,
            "text": markup.markdown(items[question].text, links=True),
            "rubric": markup.markdown(items[question].rubric, links=True),
            # A key is a hash, so its order does not give the names away.
            "students": sorted(
                states[question], key=lambda s: (comparable(s["name"] or ""), s["key"])
            ),
            "comments": self.comments(question, answers[question]),
            "warnings": self.warnings
            if names
            else ["Show the names to read a warning."] * bool(self.warnings),
        }

    def comments(self, question: str, answers: dict[str, AnswerToMark]) -> list[Comment | None]:
        """Give a digit key to each new comment on these answers, and return each key's comment."""
        typed = (answer.typed for answer in answers.values())
        used = Counter((number(score), comment) for score, comment in typed if comment)
        return numbered_comments(self.out, question, used)

    def answer(self, question: str, key: str, *, names: bool) -> dict[str, Any]:
        """Return one student's answer as HTML, with its current mark."""
        answer = find_answer(self.answers_to_mark().get(question, {}), key)
        result, parts = answer.result, answer.result.shown.get(question, [])
        if not parts and result.written.get(question):
            parts = [Part("markdown", result.written[question])]
        if question in result.blank:
            parts = [Part("output", "This answer is blank, so it scores 0 unless you mark it.")]
        for mark in (mark for mark in result.marks if mark.name == question):
            parts = [
                Part("code", result.code.get(question, "")),
                Part("output", "\n".join(reasons(mark))),
            ]
        others = [
            part
            for name, shown in result.shown.items()
            if name != question and any(part.kind == "code" for part in shown)
            for part in shown
        ]
        return answer.state(names=names) | {
            "answer": markup.as_html(part for part in parts if part.content),
            "experiments": markup.as_html(dict.fromkeys(p for p in others if p not in parts)),
        }

    def save(
        self, question: str, key: str, typed: dict[str, str], seen: dict[str, str]
    ) -> dict[str, str]:
        """Save one mark, unless it has changed since the page showed `seen`."""
        with lock(self.out):
            answers = self.answers_to_mark().get(question, {})
            answer = find_answer(answers, key)
            # The page numbers comments in the order of saving, before it gets a new overview.
            self.comments(question, answers)
            try:
                text = typed["score"].strip()
                score = as_score(text, self.outline.items[question].points) if text else None
            except ValueError as error:
                raise CourseError(str(error).capitalize()) from error
            state = answer.state(names=False)
            if any(state[name] != seen[name] for name in ("score", "comment", "version")):
                raise Conflict(state)
            by_hand, sheet = self.outline.items[question].by_hand, answer.sheet
            identity = {"question": question, "student": answer.name_in_sheet}
            identity |= {"key": key} if by_hand else {}
            entry = answer.entry or Entry("", dict.fromkeys(OVERRIDES, "") | identity, None)
            identity["student"] = entry.cells["student"]
            after = score, as_a_sheet_reads_it(typed["comment"])
            saved = journal.SavedMark(
                sheet.table.name,
                identity,
                answer.typed,
                after,
                answer.version * by_hand,
                other=mark_log.value_of([entry])[1],
                marker=self.marker,
                time=journal.time_of(),
            )
            warnings = outputs.withdraw(self.out, self.outline.name)
            mark_log.log_typed_marks(self.out, [sheet], self.marker)
            journal.append(self.out, saved)
            return {
                "score": number(score),
                "comment": after[1],
                "note": " ".join([*warnings, self.write(sheet, entry, saved)]).strip(),
            }

    def write(self, sheet: Sheet, entry: Entry, saved: journal.SavedMark) -> str:
        """Write one mark into its sheet. Return what the marker should be told."""
        new, path = saved.applied_to(entry), self.out / sheet.table.name
        lines = [new.cells if each is entry else each.cells for each in sheet.entries]
        if not entry.where:
            lines.append(new.cells)
        if (
            path.name == "overrides.csv"
            and saved.after == (None, "")
            and not (new.extension or new.reviewed)
        ):
            lines.remove(new.cells)
        columns = list(dict.fromkeys([*sheet.columns, *new.cells]))
        content = sheet_text(columns, lines).encode(errors="replace")
        try:
            if path.exists() and path.read_bytes() != self.last_written.get(path.name):
                keep_copy(path)
            write_atomically(path, content)
        except OSError as error:
            if not entry.where:  # only a row that exists can be put back from the journal
                raise CourseError(
                    f"Cannot write {path.name} ({error.strerror}): close it."
                ) from error
            return (
                f"Saved, but {path.name} cannot be written. Close it, and the mark is copied there."
            )
        self.last_written[path.name] = content
        return ""


def as_a_sheet_reads_it(text: str) -> str:
    text = re.sub(r"\r+\n|\r", "\n", text.replace("\0", "").encode(errors="replace").decode())
    return unicodedata.normalize("NFC", text).strip()
