"""Where a table of series has its header, its times, and the names of its series."""

import re
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import pandas

from course_lib.datasets.own.dates import COMPACT_DATE, YEAR, is_date
from course_lib.datasets.own.numbers import is_missing, is_number
from course_lib.datasets.tables import SEPARATORS, Row, Table, plain_name, read_table

TIME_NAMES = ("date", "datetime", "timestamp", "time", "year", "step", "index", "ds", "timeperiod")
PERIOD_NAMES = ("month", "period", "quarter", "week", "day", "yearmonth", "yyyymm", "datum")
PARTS = {
    "year": ("year", "yr", "yyyy", "jahr", "année", "año"),
    "month": ("month", "mon", "mo", "mm", "monat", "mois", "mes"),
    "quarter": ("quarter", "qtr"),
    "week": ("week", "wk"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr"),
    "minute": ("minute",),
}
COUNTERS = ("", "rownames", "unnamed0", "no")  # as pandas and R save their row numbers
STAMPS = r"(?i)update|modif|revis|releas|publi|extract|realtime"  # times that are about the file
TIME_SPANS = ((1800, 2100), (20_000, 60_000), (1e9, 2e18))  # years, serial dates and Unix times
LONGEST_TITLE = 400  # rows


def as_frame(rows: list[Row], width: int | None = 30) -> pandas.DataFrame:
    return pandas.DataFrame([dict(enumerate(r.cells[:width])) for r in rows], dtype=str).fillna("")


def kinds_of(rows: list[Row]) -> tuple[pandas.DataFrame, pandas.DataFrame, pandas.Series]:
    """Which cells are numbers, which are dates or years, and which rows look like data."""
    cells = as_frame(rows).stack()
    numbers, dates, known = (
        c.unstack() for c in (is_number(cells), is_date(cells), ~is_missing(cells))
    )
    times = dates | cells.str.fullmatch(YEAR).unstack()
    n, filled = numbers.sum(axis=1), known.sum(axis=1)
    # A title can hold a date or a number, but a row of data begins with one or holds both.
    mostly = (2 * (n + dates.sum(axis=1)) > filled) & ((n > 0) | cells[:, 0].str.match(r"\d"))
    is_header = cells[:, 0].map(plain_name).isin([*TIME_NAMES, *PERIOD_NAMES])
    return numbers, times, (mostly | ((n > 0) & times.any(axis=1) & (filled > 2))) & ~is_header


def open_table(
    path: Path, encoding: str | None, decimal: str | None, header: int | None, names: str | None
) -> Table:
    """Read a table of series, with its header found and its times running down."""
    table = read_table(path, encoding=encoding, workbook=True)
    top = table.rows[:LONGEST_TITLE]
    is_data = kinds_of(top)[2]
    rows, first = table.rows[is_data.idxmax() :], is_data.idxmax()
    if (
        len(top[-1].cells) == 1
        and re.search(r"\d\s+-?\d", top[-1].cells[0])
        and not is_data.iloc[-1]
    ):
        table = read_table(path, " ", encoding)  # columns that are aligned with spaces
    elif (  # One column with decimal commas looks like two of whole numbers with no header.
        (table.separator == "," and path.suffix.lower() not in (".xlsx", ".xlsm"))
        and not (first > 0 and len(top[first - 1].cells) > 1)
        and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row.cells)) for row in rows)
        and any(len(row.cells) > 1 for row in rows)
    ):
        if decimal is None:
            remedy = "Say --decimal comma for one, or --decimal point for two."
            raise table.fault(rows[-1], f"this could be one number or two. {remedy}")
        if decimal == "comma":
            table = read_table(path, SEPARATORS.replace(",", ""), encoding)
    widths = [row.filled() * (header in (None, row.line)) for row in table.rows[:50]]
    for index, (row, below) in enumerate(pairwise(table.rows[:50])):
        if widths[index] > max([4, *widths[:index]]) and (across := times_across(row, below)):
            return transposed(table, index, across, names)
    table = without_footnotes(table)
    if header is not None:
        return table.starting_at(sum(row.line < header for row in table.rows), header=header > 0)
    return with_header(table)


def times_across(row: Row, below: Row) -> dict[int, str]:
    """The times in a header that has one above each column, by column. Empty for any other row."""
    cells = pandas.Series(row.cells, dtype=str)
    years = cells.str.extract(rf"^[^\d.,]*({YEAR})(?:\.0| \[.*\]| ?\W+| ?\(?[a-z]\)?)?$")[0]
    # Numbers that happen to lie near 2000 do not rise or fall in even steps.
    is_even = years.dropna().astype(int).diff().abs().isin([1, 5]).mean() > 0.7
    times = cells.where(is_date(cells), years if is_even else None).dropna()
    is_across = times.nunique() >= 4 and 3 * len(times) > row.filled()
    runs_down = is_date(pandas.Series(below.cells)).reindex([0, *times.index], fill_value=False)
    if not is_across or runs_down.any():
        return {}
    # A time that cannot be read, such as "Dez 2019", must stop the run and not drop out.
    has_value = is_number(pandas.Series(below.cells)).reindex(cells.index, fill_value=False)
    return times.combine_first(cells[has_value & cells.str.contains(rf"\b{YEAR}\b")]).to_dict()


def transposed(table: Table, index: int, times: dict[int, str], names: str | None) -> Table:
    """Turn a table that has a row for each series into one with a column for each."""
    table = replace(table, header=table.rows[index].cells)
    cells = as_frame(table.rows[index + 1 :], len(table.header)).reindex(
        columns=range(len(table.header)), fill_value=""
    )
    cells = cells[cells[list(times)].sum(axis=1).str.contains(r"\d")]
    if "\\time" in table.header[0].casefold():  # Eurostat writes flags after values, as in "5.1 p"
        cells = cells.replace(r"(?<=[\d:]) [a-z]+$", "", regex=True)
    beside = [*range(min(times))] or [*range(max(times) + 1, len(table.header))]
    labels = [i for i in beside if cells[i].nunique() > 1] or beside[:1]
    labels.sort(key=lambda i: is_number(cells[i]).mean() > 0.5)  # words before codes
    prefixes = (labels[: n + 1] for n in range(len(labels)))
    keys = named_columns(table, names) or next(
        (keys for keys in prefixes if not cells.duplicated(keys).any()), labels
    )
    header = ["time", *(" ".join(filter(None, key)) for key in cells[keys].to_numpy().tolist())]
    rows = [Row(i + 1, [time, *cells[i]]) for i, time in times.items()]
    notes = [*table.notes, f"The times run across line {table.rows[index].line}."]
    if skipped := len(table.rows) - index - 1 - len(cells):
        notes.append(f"Rows without a value were skipped: {skipped}.")
    return replace(table, rows=rows, header=header, notes=notes, unit="column")


def without_footnotes(table: Table) -> Table:
    """Drop the last rows, if they lack a time or a number wherever the data has one."""
    middle, tail = table.rows[len(table.rows) // 2], table.rows[-60:]
    numbers, times, _ = kinds_of([middle, *tail])
    is_dated = (times & times.loc[0]).any(axis=1).to_numpy()[:0:-1]  # from the last row upwards
    count = int(is_dated.argmax())
    if not count or tail[-count].line == tail[-count - 1].line + 1:  # no empty line sets them apart
        is_like = is_dated | (numbers & numbers.loc[0]).any(axis=1).to_numpy()[:0:-1]
        count = int(is_like.argmax()) if middle.filled() > 1 else 0
    notes = [f"Line {row.line} was taken for a footnote." for row in tail[len(tail) - count :]]
    return replace(table, rows=table.rows[: len(table.rows) - count], notes=table.notes + notes)


def is_second_header(row: Row, above: Row) -> bool:
    """A row of units or of tickers, under the row that has the names."""
    if len(above.cells) != len(row.cells) or above.filled() < max(2, len(above.cells) - 1):
        return False
    first, first_above = plain_name(row.cells[0]), plain_name(above.cells[0])
    names = (*TIME_NAMES, *PERIOD_NAMES)
    return (
        row.filled() == 1
        or first in ("ticker", "unit", "units")
        or (first not in names and (first_above in names or bool(first_above and not first)))
    )


def with_header(table: Table) -> Table:
    rows = table.rows
    _, times, is_data = kinds_of(rows[:LONGEST_TITLE])
    if not is_data.any():  # mostly text: the user may yet choose columns from it
        return table.starting_at(0, header=True)
    # The data is the first run of such rows. A single one is a title's "Latitude,52.5".
    runs = is_data & is_data.shift(-1, fill_value=True) & is_data.shift(-2, fill_value=True)
    first = (runs if runs.any() else is_data).idxmax()
    # A damaged or empty first row of data must not be taken for the header.
    dated = (times & times.loc[first]).any(axis=1)
    while (
        first > 1
        and len(rows[first - 1].cells) == len(rows[first - 2].cells)
        and (dated[first - 1] or is_data[first - 1] or (is_data[first - 2] and dated[first - 2]))
    ):
        first -= 1
    top = first - 1
    while top > 0 and is_second_header(rows[top], rows[top - 1]):
        top -= 1
    if top < 0 or (rows[top].filled() == 1 and rows[top].cells[0] and rows[first].filled() > 1):
        return table.starting_at(first, header=False)
    if any(a and a == b for a, b in zip(rows[top].cells, rows[first].cells, strict=False)):
        remedy = "Give the header's line with --header-line, or 0 if there is none."
        raise table.fault(rows[top], f"this could be the header or a row of data. {remedy}")
    notes = [f"Line {row.line} was taken for a second header." for row in rows[top + 1 : first]]
    table = replace(table, rows=rows[: top + 1] + rows[first:], notes=table.notes + notes)
    return table.starting_at(top, header=True)


def named_columns(table: Table, names: str | None) -> list[int]:
    whole = names is None or table.column(names) is not None  # a name may have a comma in it
    listed = [names] if whole else str(names).split(",")
    return [table.named_column(name.strip()) for name in listed if name]


def find_times(
    table: Table, cells: pandas.DataFrame, asked: str | None, has_order: bool
) -> dict[str, int]:
    """The columns that hold the time, by their roles: a `time` and its `clock`, or its parts."""
    sample = cells.head(20)
    named = [i for i in sample if plain_name(table.header[i]) in (*TIME_NAMES, *PERIOD_NAMES)]
    dated = [i for i in sample if is_date(sample[i]).mean() > 0.5]
    compact = [i for i in sample if re.fullmatch(COMPACT_DATE, sample[i][0])]
    dated += [i for i in compact if cells[i].str.fullmatch(COMPACT_DATE).all()]
    clocks = [i for i in sample if re.match(r"\d\d?:\d\d", sample[i][0])]
    dated = [i for i in dated if clocks or cells[i].nunique() > 1]
    dated = [i for i in dated if not re.search(STAMPS, table.header[i])] or dated * (not named)
    dated = [i for i in dated if i in named] or dated
    parts = {part: at for part, names in PARTS.items() if (at := table.column(*names)) is not None}
    if named and cells[named[-1]].str.fullmatch(r"M\d\d").all():  # as in a column "Period"
        parts["month"] = named[-1]
    found = table.named_column(asked) if asked else next(iter(dated), None)
    if not asked and any(cells[i].nunique() > cells[found].nunique() for i in dated[1:]):
        both = " and ".join(repr(table.header[i] or i + 1) for i in dated)
        raise table.fault(table.rows[0], f"{both} hold times. Name one with --time-column.")
    if (
        found in (None, parts.get("year"))
        and "year" in parts
        and {"month", "quarter", "week"} & {*parts}
    ):
        return parts
    found = table.column(*TIME_NAMES) if found is None else found
    found = next((i for i in named if counts(cells[i])), None) if found is None else found
    if found is None:
        for i in () if has_order else [i for i in cells if may_be_time(table, cells, i)][:1]:
            name = table.header[i] or i + 1
            ask = f"If it is the time, say --time-column '{name}'. If it is a series, say"
            raise table.fault(
                table.rows[0],
                f"column '{name}' may hold the times, and {cells[i][0][:40]!r} is not a known date."
                f" {ask if counts(cells[i]) else 'Write dates as 2024-02-28, or say'} --order"
                " oldest-first or --order newest-first to take the rows as consecutive steps."
                " If each row is a series, transpose the table.",
            )
        return {}
    clocks = [i for i in clocks if i != found]
    roles = {"time": found} | ({"clock": clocks[0]} if clocks else {})
    has_hours = "hour" in parts and not clocks and cells[found].duplicated().any()
    return roles | ({"hour": parts["hour"]} if has_hours else {})


def counts(column: pandas.Series, is_first: bool = True) -> bool:
    """Whether a column counts up or down, as a step's number, a year or a serial date does."""
    values = pandas.to_numeric(column, errors="coerce").drop_duplicates()
    steps, is_count = values.diff().dropna(), (values % 1 == 0).all() or values.min() == 0
    is_time = any(values.between(*span).all() for span in TIME_SPANS)
    in_order = values.is_monotonic_increasing or values.is_monotonic_decreasing
    is_regular = len(steps) > 1 and (steps.abs() < 1.2 * steps.abs().min()).mean() > 0.6
    return in_order and is_regular and (is_time or (is_first and is_count))


def may_be_time(table: Table, cells: pandas.DataFrame, i: int) -> bool:
    """In a table without known times: text that labels the rows, or a first column that counts."""
    column = cells[i][~is_missing(cells[i])]
    if is_number(column.head(200)).mean() < 0.5:
        return column.nunique() > (1 if i == 0 else len(cells) / 2)
    is_row_number = (
        i in find_counter(table, cells) and column.head(2).map(float).is_monotonic_increasing
    )
    return cells.shape[1] > 1 and not is_row_number and counts(column, is_first=i == 0)


def find_counter(table: Table, cells: pandas.DataFrame) -> list[int]:
    is_numbered = cells[0].str.fullmatch(r"\d+").all() and cells[0].is_unique
    return [0] * bool(any(table.header) and plain_name(table.header[0]) in COUNTERS and is_numbered)


def find_series_names(
    cells: pandas.DataFrame, times: pandas.Index, among: list[int], texts: list[int]
) -> list[int]:
    """In long format, the one or two columns that say which series a row belongs to."""
    if times.duplicated().mean() < 0.1:
        return []
    few = [i for i in among if 1 < cells[i].nunique() <= len(times) / 3]
    if times.dtype.kind == "i":  # 1 to 12 beside years may be months, and not twelve series
        few = [i for i in few if cells[i].nunique() != 12 or not counts(cells[i])]
    few = sorted(few, key=lambda column: column not in texts)[:6]
    for chosen in (*combinations(few, 1), *combinations(few, 2)):
        keys = cells[list(chosen)]
        is_full = len(times) >= 0.5 * times.nunique() * len(keys.drop_duplicates())
        if (is_full or {*chosen} <= {*texts}) and keys.assign(t=times).duplicated().mean() < 0.02:
            return list(chosen)
    return []
