"""A class graded in parts, on several machines, and put together again."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.store import records

FORMAT = 1


def write_manifest(
    out: Path, shard: tuple[int, int], conditions: str, students: Sequence[str]
) -> None:
    """Record that a shard is finished, and under which conditions."""
    content = {"format": FORMAT, "shard": shard, "conditions": conditions, "students": students}
    write_atomically(out / "shard.json", json.dumps(content, indent=1))


def read_manifest(folder: Path) -> dict:
    try:
        manifest = json.loads((folder / "shard.json").read_bytes())
    except (OSError, ValueError) as error:
        raise CourseError(
            f"{folder} is not a finished shard: run `course grade --shard` into it."
        ) from error
    check_format(manifest.get("format"), FORMAT, folder)
    return manifest


def merge(
    homework: str, folders: Sequence[Path], out: Path, before_writing: Callable[[str], object]
) -> None:
    """Join the shards' records in `out`. Nothing is written unless they make one whole class.

    `before_writing` is called with the shards' conditions, once they are known to fit.
    """
    manifests = [read_manifest(folder) for folder in folders]
    if len({(m["conditions"], m["shard"][1], *m["students"]) for m in manifests}) > 1:
        raise CourseError(
            "These shards differ in their submissions, homework, secret or limits: grade them"
            " again, with one COURSE_SECRET."
        )
    count, students = manifests[0]["shard"][1], manifests[0]["students"]
    if missing := set(range(1, count + 1)) - {manifest["shard"][0] for manifest in manifests}:
        names = ", ".join(f"{number}/{count}" for number in sorted(missing))
        raise CourseError(f"Shard {names} is missing: grade it, and give its folder too.")
    merged, arrived = records.load_all(out, homework), []
    for folder, manifest in zip(folders, manifests, strict=True):
        found = records.load_all(folder, homework)
        for student in students[manifest["shard"][0] - 1 :: count]:
            if student not in found:
                raise CourseError(f"{folder} has no result for {student}: grade that shard again.")
            arrived.append(found[student])
    before_writing(manifests[0]["conditions"])
    for record in arrived:
        old = merged.get(record.result.student)
        if not (old and records.is_newer(old, record.upload, record.handed_in_at)):
            records.replace_with(record, old, out)
