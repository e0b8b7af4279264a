"""A user's table of labelled texts, or of labelled pairs of texts."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from course_lib.datasets.splits import FEWEST, Splits, group_copies, split_groups
from course_lib.datasets.tables import Table, plain_name, read_table, usual_width
from course_lib.errors import CourseError

TEXT_NAMES = ("text", "sentence", "review", "content", "message", "comment", "body", "document")
LABEL_NAMES = ("label", "labels", "class", "category", "sentiment", "target", "topic", "intent")
PAIR_LABEL_NAMES = ("gold_label", "entailment_judgment", "is_duplicate", "relation")
PAIR_NAMES = (
    ("premise", "hypothesis"),
    *(
        (f"{stem}{first}", f"{stem}{second}")
        for stem in ("sentence", "text", "question")
        for first, second in ("12", "ab")
    ),
)
IDENTIFIER = r"[\W\d_]*|[!-~]*\d[!-~]*"  # no letters, or one ASCII word with a digit


def read_texts(
    path: str | os.PathLike[str],
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    second_text_column: str | None = None,
    skip_incomplete: bool | None = False,
) -> Splits[list[Any]]:
    """Rows of (text, label), or of (text, text, label).

    Each class is split 70 : 15 : 15, in a way that does not depend on the order of the rows.
    """
    table = read_table(Path(path), encoding=encoding, workbook=True)
    table = find_header(table, text_column, label_column, second_text_column)
    *texts_at, label_at = find_pair_columns(
        table, text_column, second_text_column, label_column
    ) or find_columns(table, text_column, label_column)
    complete = [row for row in table.rows if all(row.cells[i] for i in (*texts_at, label_at))]
    if skipped := len(table.rows) - len(complete):
        row = next(r for r in table.rows if not all(r.cells[i] for i in (*texts_at, label_at)))
        if not skip_incomplete:
            what = "label" if all(row.cells[i] for i in texts_at) else "text"
            remedy = f"Add it, or leave out all such rows ({skipped}) with --skip-incomplete."
            raise table.fault(row, f"the {what} is missing. {remedy}")
        table.notes.append(
            f"Incomplete rows were skipped: {skipped}, the first at line {row.line}."
        )
    labels = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", row.cells[label_at]) for row in complete]
    keys = [" ".join(label.casefold().split()) for label in labels]
    spellings: dict[str, Counter[str]] = {key: Counter() for key in sorted(set(keys))}
    for key, label in zip(keys, labels, strict=True):
        spellings[key][label] += 1
    if len(spellings) < 2:
        raise CourseError(f"{table.name} has only one label: name the right --label-column.")
    notes = table.encoding_notes + table.notes
    merged = [" and ".join(map(repr, seen)) for seen in spellings.values() if len(seen) > 1]
    notes += [f"{names} count as one label." for names in merged]
    numbers = {key: number for number, key in enumerate(spellings)}
    rows = [
        (*(" ".join(row.cells[i].split()) for i in texts_at), numbers[key])
        for row, key in zip(complete, keys, strict=True)
    ]
    classes = tuple(seen.most_common(1)[0][0] for seen in spellings.values())
    groups = group_copies(rows)
    sizes = Counter(y for group in groups for y in {row[-1] for row in group})
    if sizes[rare := min(sizes, key=sizes.__getitem__)] < FEWEST:
        raise table.fault(
            complete[[row[-1] for row in rows].index(rare)],
            f"the label {classes[rare][:40]!r} has fewer than {FEWEST} different texts. Correct it,"
            " add more, or name the right --label-column.",
        )
    columns = tuple(table.header[i] for i in texts_at)
    if len(columns) == 2:
        notes.append(f"Each example is a pair of texts, from {columns[0]!r} and {columns[1]!r}.")
    return Splits(table.name, *split_groups(groups), classes, notes=tuple(notes), columns=columns)


def find_header(table: Table, *asked: str | None) -> Table:
    named = [plain_name(name) for name in asked if name and not name.isdecimal()]
    named += [name for pair in PAIR_NAMES for name in pair]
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


def find_pair(table: Table) -> list[int | None] | None:
    found = ([table.column(name) for name in pair] for pair in PAIR_NAMES)
    return next((columns for columns in found if None not in columns), None)


def find_pair_columns(
    table: Table, first: str | None, second: str | None, label: str | None
) -> list[int] | None:
    """None if the table is one of single texts."""
    if second is None and (first or table.column(*TEXT_NAMES) is not None or not find_pair(table)):
        return None
    usual = [*(find_pair(table) or [table.column(*TEXT_NAMES), None])]
    usual.append(table.column(*LABEL_NAMES, *PAIR_LABEL_NAMES))
    asked = zip((first, second, label), usual, strict=True)
    found = [table.named_column(name) if name else default for name, default in asked]
    if len(table.header) == 3 and found.count(None) == 1:
        found[found.index(None)] = min({0, 1, 2} - set(found))
    if len(set(found) - {None}) < 3:
        raise CourseError(
            f"{table.name} has the columns {', '.join(table.header)}: name three with"
            " --text-column, --second-text-column and --label-column."
        )
    return [column for column in found if column is not None]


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
    ids = sum(bool(re.fullmatch(IDENTIFIER, row.cells[text_at])) for row in table.rows)
    if not text and table.column(*TEXT_NAMES) is None and ids > 0.9 * len(table.rows):
        name, row = table.header[text_at] or text_at + 1, table.rows[0]
        raise table.fault(
            row,
            f"column '{name}' holds ids such as {row.cells[text_at][:40]!r}, and no column holds"
            f" texts. Add one, or say --text-column '{name}' if these are the texts.",
        )
    return text_at, label_at
