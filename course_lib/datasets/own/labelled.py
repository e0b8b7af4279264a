"""A user's table of texts and labels."""

import os
import random
import re
from collections import Counter, defaultdict
from pathlib import Path

from course_lib.datasets.posts import Texts
from course_lib.datasets.splits import Splits
from course_lib.datasets.tables import Row, Table, plain_name, read_table, usual_width
from course_lib.errors import CourseError

TEXT_NAMES = ("text", "sentence", "review", "content", "message", "comment", "body", "document")
LABEL_NAMES = ("label", "labels", "class", "category", "sentiment", "target", "topic", "intent")
FEWEST = 3  # texts of a class: one each for training, validation and the test


def read_texts(
    path: str | os.PathLike[str],
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
) -> Splits[Texts]:
    """Each class is split 70 : 15 : 15, in a way that does not depend on the order of the rows."""
    table = find_header(read_table(Path(path), encoding=encoding), text_column, label_column)
    text_at, label_at = find_columns(table, text_column, label_column)
    groups: dict[str, list[str]] = defaultdict(list)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    first_rows: dict[str, Row] = {}
    for row in table.rows:
        text, label = row.cells[text_at], re.sub(r"^(-?\d+)[.,]0+$", r"\1", row.cells[label_at])
        if not text or not label:
            raise table.fault(
                row, f"the {'label' if text else 'text'} is missing. Add it, or delete the row."
            )
        key = " ".join(label.casefold().split())
        groups[key].append(" ".join(text.split()))
        spellings[key][label] += 1
        first_rows.setdefault(key, row)

    names = {key: seen.most_common(1)[0][0] for key, seen in sorted(spellings.items())}
    if len(names) < 2:
        raise CourseError(f"{table.name} has only one label: name the right --label-column.")
    notes = (
        table.encoding_notes
        + table.notes
        + [
            f"{' and '.join(map(repr, seen))} count as one label."
            for seen in spellings.values()
            if len(seen) > 1
        ]
    )
    parts: tuple[Texts, Texts, Texts] = ([], [], [])
    for number, key in enumerate(names):
        copies = Counter(groups[key])
        if len(copies) < FEWEST:
            raise table.fault(
                first_rows[key],
                f"the label {names[key][:40]!r} has fewer than {FEWEST} different texts. Correct"
                " it, add more, or name the right --label-column.",
            )
        distinct = sorted(copies)  # copies of a text stay together, or the test would be a leak
        random.Random(0).shuffle(distinct)
        held = max(1, round(0.15 * len(distinct)))
        shares = distinct[2 * held :], distinct[:held], distinct[held : 2 * held]
        for part, share in zip(parts, shares, strict=True):
            part += [(text, number) for text in share for _ in range(copies[text])]
    for part in parts:
        random.Random(0).shuffle(part)
    return Splits(table.name, *parts, tuple(names.values()), notes=tuple(notes))


def find_header(table: Table, *asked: str | None) -> Table:
    named = [plain_name(name) for name in asked if name and not name.isdecimal()]
    known, width = {*named, *TEXT_NAMES, *LABEL_NAMES}, usual_width(table.rows)
    wide = [i for i, row in enumerate(table.rows) if row.filled() > 1]
    if not wide:
        raise CourseError(
            f"{table.name} has one column, and needs texts and labels: separate them with commas, "
            "semicolons or tabs."
        )
    for index in wide[:10]:
        names = known & set(map(plain_name, table.rows[index].cells))
        if len(names) > 1:
            return table.starting_at(index, header=True)
    first = next((i for i in wide if len(table.rows[i].cells) == width), wide[0])
    # A label recurs further down its column, and a column's name does not.
    top, *rest = ([cell.casefold() for cell in row.cells] for row in table.rows[first:])
    recurs = any(cell and row[i : i + 1] == [cell] for row in rest for i, cell in enumerate(top))
    return table.starting_at(first, header=not recurs)


def find_columns(table: Table, text: str | None, label: str | None) -> tuple[int, int]:
    text_at = table.named_column(text) if text else table.column(*TEXT_NAMES)
    label_at = table.named_column(label) if label else table.column(*LABEL_NAMES)
    if len(table.header) == 2:
        if text_at is None and label_at is None:
            variety = [len({row.cells[i] for row in table.rows}) for i in (0, 1)]
            text_at = variety.index(max(variety))
        if text_at is None:
            text_at = 0 if label_at else 1
        if label_at is None:
            label_at = 1 - text_at
    if text_at is None or label_at is None or text_at == label_at:
        columns = ", ".join(name or str(i) for i, name in enumerate(table.header, start=1))
        raise CourseError(
            f"{table.name} has the columns {columns}: name two with --text-column and"
            " --label-column."
        )
    return text_at, label_at
