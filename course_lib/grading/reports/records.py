"""Each student's result, in a file of its own: what lets a run resume, and shards be merged."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.execution.marking import Result
from course_lib.grading.questions.judge import Mark

FORMAT = 1


@dataclass
class Record:
    homework: str
    result: Result
    name: str  # without the platform's number
    platform_id: str | None = None
    late: bool = False
    handed_in_at: str | None = None
    upload: int = 0
    conditions: str = ""  # a hash of the homework, the secret, the limits and the grader
    content: str = ""  # a hash of the notebook's cells
    replaced_score: float | None = None  # of the student's earlier work


def is_newer(kept: Record, upload: int, handed_in_at: str | None) -> bool:
    """Whether a result is known to be for a later upload than this one."""
    if kept.handed_in_at and handed_in_at:
        times = [datetime.fromisoformat(t).astimezone() for t in (kept.handed_in_at, handed_in_at)]
        return times[0] > times[1]
    return kept.upload > upload > 0


def replace_with(record: Record, old: Record | None, out: Path) -> None:
    """A score is set aside, never lost, and a fall from that of earlier work stays flagged."""
    if old is not None:
        record.replaced_score, other_work = old.replaced_score, old.content != record.content
        if old.result.score is not None and (other_work or record.result.score is None):
            name = f"{file_stem(old.result.student)}.{old.content[:8]}.json"
            write_atomically(out / "replaced" / name, as_json(old))
            record.replaced_score = old.result.score if other_work else old.replaced_score
    if (before := record.replaced_score) is not None:
        reason = f"This replaces work that scored {before:g}: see replaced/."
        nameless = record.name == record.homework  # perhaps another student's file altogether
        if (nameless or (record.result.score or 0) < before) and reason not in record.result.flags:
            record.result.flag(reason)
    if record != old:
        save(record, out)


def note_as_kept(record: Record, conditions: str) -> None:
    """For the reports of a run that did not grade this record. Its file stays as it is."""
    record.result.notes.append("This result was kept from an earlier run.")
    if record.conditions != conditions:
        record.result.flag("Graded under other conditions, and not among this run's files.")


def as_json(record: Record) -> str:
    return json.dumps({"format": FORMAT} | asdict(record), indent=1)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def file_stem(student: str) -> str:
    """The name itself where it is safe on every system and cannot clash, and else with a hash."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}", student):
        return student
    return f"{re.sub(r'[^0-9A-Za-z_-]+', '_', student)[:60]}~{digest(student)[:8]}"


def save(record: Record, out: Path) -> None:
    path = out / "results" / f"{file_stem(record.result.student)}.json"
    write_atomically(path, as_json(record))


def load_all(out: Path, homework: str) -> dict[str, Record]:
    records = {}
    for path in sorted((out / "results").glob("*.json")):
        try:
            fields = json.loads(path.read_bytes())
            check_format(fields.pop("format"), FORMAT, path)
            marks = [Mark(**mark) for mark in fields["result"]["marks"]]
            record = Record(**fields | {"result": Result(**fields["result"] | {"marks": marks})})
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise CourseError(
                f"{path} is damaged: delete it, and that student is graded again."
            ) from error
        if record.homework != homework:
            raise CourseError(
                f"{out} holds the results of {record.homework}: choose another --out."
            )
        records[record.result.student] = record
    return records
