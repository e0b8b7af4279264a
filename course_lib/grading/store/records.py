"""Each student's result, in a file of its own: what lets a run resume, and shards be merged."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.result import Cause, Flag, Mark, Part, Platform, Record, Result

FORMAT = 4


def is_newer(kept: Record, upload: int, handed_in_at: str | None) -> bool:
    """Tell whether a stored result is known to be for a later upload than this one."""
    if kept.handed_in_at and handed_in_at:
        times = [datetime.fromisoformat(t).astimezone() for t in (kept.handed_in_at, handed_in_at)]
        return times[0] > times[1]
    return kept.upload > upload > 0


def replace_with(record: Record, old: Record | None, out: Path) -> None:
    """Save a record. The old score is set aside, and a fall from it stays flagged."""
    if old is not None:
        record.replaced_score, other_work = old.replaced_score, not old.is_for_work_of(record)
        if old.result.score is not None and (other_work or record.result.score is None):
            name = f"{file_stem(old.result.student)}.{digest(old.content, old.side_files)[:8]}.json"
            write_atomically(out / "replaced" / name, as_json(old))
            record.replaced_score = old.result.score if other_work else old.replaced_score
    if (before := record.replaced_score) is not None:
        reason = f"This replaces work that scored {before:g}: see replaced/."
        nameless = record.name == record.homework  # perhaps another student's file altogether
        if nameless or (record.result.score or 0) < before:
            record.result.flag(Flag(reason, Cause.REPLACED))
    if record != old:
        save(record, out)


def as_json(record: Record) -> str:
    fields = asdict(record)
    fields["result"]["causes"] = [[flag.cause, flag.question] for flag in record.result.flags]
    return json.dumps({"format": FORMAT} | fields, indent=1)


def from_json(fields: dict[str, Any], path: Path) -> Record:
    version = fields.pop("format")
    check_format(version, FORMAT, path)
    if int(version) == 1:
        add_what_format_1_lacks(fields)
    result = fields["result"]
    causes = zip(result["flags"], result.pop("causes"), strict=True)
    result["flags"] = [Flag(text, Cause(cause), question) for text, (cause, question) in causes]
    result["marks"] = [Mark(**mark) for mark in result["marks"]]
    result["shown"] = {
        name: [Part(**part) for part in parts] for name, parts in result.get("shown", {}).items()
    }
    fields["result"] = Result(**result)
    fields["platform"] = fields["platform"] and Platform(fields["platform"])
    return Record(**fields)


def add_what_format_1_lacks(fields: dict[str, Any]) -> None:
    result = fields["result"]
    names = [mark["name"] for mark in result["marks"]]
    result["causes"] = [
        [Cause.UNRECORDED, next((name for name in names if flag.startswith(f"{name}: ")), None)]
        for flag in result["flags"]
    ]
    canvas = Platform.ANONYMOUS_CANVAS if fields["name"] == "anon" else Platform.CANVAS
    fields["platform"] = fields["platform_id"] and (canvas if fields["upload"] else Platform.MOODLE)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def digest_of_files(contents: Mapping[str, bytes]) -> str:
    return digest(
        sorted((name, hashlib.sha256(data).hexdigest()) for name, data in contents.items())
    )


def file_stem(student: str) -> str:
    """Return a file name for a student: the name where that is safe, or else with a hash."""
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
            record = from_json(json.loads(path.read_bytes()), path)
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
