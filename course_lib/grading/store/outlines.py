"""A results folder's copy of the homework's outline, for commands that get only the folder."""

import json
from dataclasses import asdict
from pathlib import Path

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.grading.questions.outline import Item, Outline
from course_lib.grading.store import records
from course_lib.grading.store.csv_files import WRITTEN, read_sheet

FORMAT = 1
FILE = "settings/outline.json"


def save(outline: Outline, out: Path) -> None:
    write_atomically(out / FILE, json.dumps({"format": FORMAT} | asdict(outline), indent=1))


def load(out: Path) -> Outline:
    try:
        if not (out / FILE).exists():
            return rebuilt(out)
        fields = json.loads((out / FILE).read_bytes())
        check_format(fields.pop("format"), FORMAT, out / FILE)
        fields["items"] = {name: Item(**item) for name, item in fields["items"].items()}
        return Outline(**fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CourseError(f"{out} is damaged: run `course grade` into it again.") from error


def rebuilt(out: Path) -> Outline:
    """Rebuild the outline of a first release's folder from its results and sheet."""
    if (first := next((out / "results").glob("*.json"), None)) is None:
        raise CourseError(f"{out} holds no results: give the --out folder of `course grade`.")
    name = json.loads(first.read_bytes())["homework"]
    marks = [
        mark for record in records.load_all(out, name).values() for mark in record.result.marks
    ]
    items = {mark.name: Item(mark.points, False, mark.name) for mark in marks}
    sheet = read_sheet(out / "written.csv", WRITTEN, lambda names: "points" in names, None)
    for _, cells in sheet.rows:
        if cells["points"]:
            points = float(cells["points"].replace(",", "."))
            items[cells["question"]] = Item(points, True, cells["question"], rubric=cells["rubric"])
    return Outline(name, items)
