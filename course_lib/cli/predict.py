"""`course predict`: a model that `course train` saved, on a new file."""

from pathlib import Path
from typing import Any

from course_lib.cli.output_tables import OUTPUTS, write_table
from course_lib.datasets.own.unlabelled import read_new_texts
from course_lib.errors import CourseError
from course_lib.files import check_writable
from course_lib.training.recipes import continuing, labelling


def predict(folder: Path, data: Path, out: Path, **options: Any) -> list[str]:
    """Returns what to tell the user."""
    if out.suffix.lower() not in OUTPUTS:
        raise CourseError(f"Cannot write {out.name}: end --out with one of {', '.join(OUTPUTS)}.")
    if out.exists() and data.exists() and out.samefile(data):
        raise CourseError(f"--out would replace {data}: give it another name.")
    check_writable(out.parent)
    given = {name: value for name, value in options.items() if value is not None}
    is_classifier = (folder / "classes.json").is_file()
    if not is_classifier and not (folder / "scale.json").is_file():
        raise CourseError(
            f"{folder} holds no finished classifier or forecaster: give a folder that `course train"
            " classify` or `course train forecast` saved."
        )
    for name in (
        n for n in given if n != "encoding" and n.endswith("text_column") != is_classifier
    ):
        kind = "classifier" if is_classifier else "forecaster"
        raise CourseError(f"{folder} holds a {kind}: leave out --{name.replace('_', '-')}.")
    if is_classifier:
        header, rows, notes = labels_for(folder, data, **given)
    else:
        own, forecast = continuing.forecast_file(folder, data, **given)
        (header, rows), notes = continuing.as_rows(own, forecast), own.summary()
    notes += write_table(out, header, rows)
    return [*notes, f"wrote {len(rows)} rows to {out}"]


def labels_for(
    folder: Path,
    data: Path,
    text_column: str | None = None,
    second_text_column: str | None = None,
    encoding: str | None = None,
) -> tuple[list[str], list[list[Any]], list[str]]:
    about = labelling.read_classes(folder)
    if second_text_column and not about["pairs"]:
        raise CourseError(f"{folder} reads single texts: leave out --second-text-column.")
    asked = [text_column, second_text_column][: 1 + about["pairs"]]
    table, columns = read_new_texts(data, asked, about["columns"], encoding)
    texts = {row.line: [" ".join(row.cells[i].split()) for i in columns] for row in table.rows}
    given = {line: (t[0], t[1]) if len(t) > 1 else t[0] for line, t in texts.items() if all(t)}
    notes = table.encoding_notes + table.notes
    shares = labelling.probabilities(folder, list(given.values()), notes)
    found = dict(zip(given, shares, strict=True))

    added = ["predicted_label", *(f"probability_{name}" for name in about["classes"])]
    while set(added) & set(table.header):
        added = [f"new_{name}" for name in added]
    rows = []
    for row in table.rows:
        results: list[Any] = [None] * len(added)
        if (p := found.get(row.line)) is not None:
            results = [about["classes"][int(p.argmax())], *(round(x, 6) for x in p.tolist())]
        cells = table.originals[row.line]
        rows.append([*cells, *[""] * (len(table.header) - len(cells)), *results])
    if empty := [line for line in texts if line not in given]:
        notes.append(
            f"Rows without a text got no label: {len(empty)}, the first at line {empty[0]}."
        )
    return [*table.header, *added], rows, notes
