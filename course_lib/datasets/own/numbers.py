"""Numbers as people write them. One file uses one decimal mark throughout."""

import re

import numpy
import pandas

from course_lib.datasets.tables import Table

MISSING = r"|#?n/?a|nan|null|none|nd|--?|[?:…–]|\.{1,3}|\*+"
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one for thousands
LOOKALIKES = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '", "$€£¥₹%")
SENTINELS = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999]


def parse_numbers(cells: pandas.Series, decimal: str) -> pandas.Series:
    """NaN for anything that is not a finite number with this decimal mark."""
    mark, thousands = MARKS[decimal]
    plain = cells if decimal == "point" else cells.mask(cells.str.contains(".", regex=False), "")
    numbers = pandas.to_numeric(plain, errors="coerce").astype(float)
    rest = cells[numbers.isna()].str.translate(LOOKALIKES).str.strip()
    is_below, rest = rest.str.startswith("<"), rest.str.removeprefix("<").str.lstrip()
    rest = rest.str.replace(r"^\((.*\d)\)$", r"-\1", regex=True)  # an accountant's minus
    grouped = rest.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+(\{mark}\d*)?")
    rest = rest.mask(grouped, rest.str.replace(f"[{thousands} ']", "", regex=True))
    rest = rest.mask(rest.str.contains(thousands, regex=False), "").str.replace(mark, ".")
    numbers = numbers.fillna(pandas.to_numeric(rest, errors="coerce") / (1 + is_below))
    return numbers.where(numpy.isfinite(numbers))


def is_number(cells: pandas.Series) -> pandas.Series:
    return parse_numbers(cells, "point").notna() | parse_numbers(cells, "comma").notna()


def is_missing(cells: pandas.Series, missing: str | None = None) -> pandas.Series:
    return cells.str.fullmatch(f"{MISSING}|{re.escape(missing or '')}", case=False)


def read_numbers(
    table: Table,
    cells: pandas.DataFrame,
    decimal: str | None,
    missing: str | None,
    notes: list[str],
) -> pandas.DataFrame:
    """`cells` is indexed by the table's row numbers. A missing value becomes NaN."""
    flat = pandas.Series(cells.to_numpy().ravel(), dtype=str)
    flat = flat[~is_missing(flat, missing)]

    def fault(index: int, problem: str) -> Exception:
        row, place = divmod(index, cells.shape[1])
        name = table.header[cells.columns[place]] or cells.columns[place] + 1
        return table.fault(table.rows[row], problem.format(repr(flat[index][:40]), name))

    if (below := flat[flat.str.startswith("<")]).size:
        notes.append(
            f"Values such as {below.iloc[0]!r} count as half of their limit: {below.size}."
        )
    has_points = flat.str.contains(".", regex=False)
    # Where commas separate the cells, a point is in doubt only in a column like 987, 1.013.
    is_mixed = (has_points.groupby(flat.index % cells.shape[1]).nunique() > 1).any()
    doubtful = flat.str.contains(",") | (has_points & (table.separator in "\t;|" or is_mixed))
    marks = [decimal] if decimal else list(MARKS) if doubtful.any() else ["point"]
    readings = {mark: parse_numbers(flat, mark) for mark in marks}
    chosen = min(readings, key=lambda mark: readings[mark].isna().sum())
    if readings[chosen].hasnans:
        raise fault(
            readings[chosen].isna().idxmax(),
            f"{{}} in column {{}} is not a number with a decimal {chosen}. Correct it, name it with"
            " --missing if it marks a gap, or choose the columns with --columns.",
        )
    if len(marks) > 1 and not any(reading.hasnans for reading in readings.values()):
        raise fault(
            doubtful.idxmax(),
            "{} could have three decimals or be in the thousands. Say --decimal point or --decimal"
            " comma.",
        )
    values = readings[chosen].reindex(range(cells.size)).to_numpy().reshape(cells.shape)
    numbers = pandas.DataFrame(values, cells.index, cells.columns)
    if missing is not None:
        return numbers.mask(numbers == pandas.to_numeric(missing, errors="coerce"))
    others = numbers.mask(numbers.isin(SENTINELS))
    far_below = numbers.isin(SENTINELS) & (numbers < others.min() - 3 * others.std() - 10)
    if far_below.any(axis=None):
        index = int(far_below.to_numpy().argmax())
        raise fault(
            index,
            f"{{}} in column {{}} may mark a missing value. Say --missing={flat[index]} if it does,"
            " or --missing none.",
        )
    return numbers
