"""Tables in the shapes that publishers of series use."""

import pandas
import pytest

from course_lib.datasets.own import read_series
from course_lib.errors import CourseError

VALUES = [50 + 7 * n % 11 + n / 4 for n in range(60)]
DAYS = pandas.date_range("2024-01-01", periods=60)
WORKDAYS = pandas.bdate_range("2024-01-01", periods=60)  # the last is Friday, 22 March
MONTHS = pandas.date_range("2015-01-01", periods=60, freq="MS")


def table(header, times, form="{}"):
    return [header, *(f"{t},{form.format(v)}" for t, v in zip(times, VALUES, strict=True))]


def read(tmp_path, lines, **options):
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    return read_series(tmp_path / "a.csv", **options)


def newest_first(lines):
    return [lines[0], *reversed(lines[1:])]


SHAPES = {  # the lines, and the day that comes next
    "yyyymm": (table("month,y", MONTHS.strftime("%Y%m")), "2020-01-01"),
    "Jan-15": (table("Month,y", MONTHS.strftime("%b-%y")), "2020-01-01"),
    "year and month": (
        table("Year,Month,y", [f"{t.year},{t.month}" for t in MONTHS]),
        "2020-01-01",
    ),
    "quarters": (table("q,y", [f"{2005 + n // 4} Q{n % 4 + 1}" for n in range(60)]), "2020-01-01"),
    "two-digit year": (
        table("Date,y", pandas.date_range("1974-12-01", periods=60).strftime("%d-%b-%y")),
        "1975-01-30",
    ),
    "last business day": (
        table("ds,y", pandas.date_range("2014-12-31", periods=60, freq="BME").date),
        "2019-12-31",
    ),
    "Tokyo": (table("Date,y", WORKDAYS.tz_localize("Asia/Tokyo")), "2024-03-25"),
    "dollars": (newest_first(table("Date,y", WORKDAYS.strftime("%m/%d/%Y"), "${}")), "2024-03-25"),
    "more headers": (table("Price,y\nTicker,XYZ\nDate,", WORKDAYS.date), "2024-03-25"),
    "units": (table("date,y\n,$", DAYS.date), "2024-03-01"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_values_the_name_and_the_next_date_are_right(shape, tmp_path):
    lines, following = SHAPES[shape]
    own = read(tmp_path, lines)
    assert own.series.channels == ("y",) and own.series.values[0].tolist() == VALUES
    assert str(own.next_times(1)[0].date()) == following


def test_long_format_gives_a_series_for_each_name(tmp_path):
    lines = table("id,ds,y", [f"north,{d}" for d in DAYS.date])
    own = read(tmp_path, lines + table("", [f"south,{d}" for d in DAYS.date], "-{}")[1:])
    assert own.series.channels == ("north", "south")
    assert own.series.values.tolist() == [VALUES, [-value for value in VALUES]]


def test_a_column_of_integers_needs_no_dates(tmp_path):
    assert read(tmp_path, ["n", *map(str, range(7, 67))]).series.values[0, -1] == 66


@pytest.mark.parametrize(
    ("mark", "options"), [(".", {}), ("NA", {}), ("-999", {"missing": "-999"})]
)
def test_a_mark_for_a_missing_value_is_a_gap(mark, options, tmp_path):
    lines = table("date,y", DAYS.date)
    lines[6] = f"{DAYS.date[5]},{mark}"
    with pytest.raises(CourseError, match="--gaps"):
        read(tmp_path, lines, **options)
    own = read(tmp_path, lines, gaps="interpolate", **options)
    assert own.series.values[0, 5] == VALUES[4] and own.series.filled.nonzero().tolist() == [[0, 5]]


def test_missing_values_at_the_start_are_skipped_on_request(tmp_path):
    lines = table("date,y", DAYS.date)
    lines[1:4] = [f"{day},NA" for day in DAYS.date[:3]]
    with pytest.raises(CourseError, match="--skip-incomplete"):
        read(tmp_path, lines)
    own = read(tmp_path, lines, skip_incomplete=True)
    assert own.series.values[0].tolist() == VALUES[3:] and "from 2024-01-04" in own.summary()[1]


def test_local_times_pass_a_change_of_the_clocks(tmp_path):
    hours = pandas.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Berlin")
    lines = table("time,y", hours.strftime("%Y-%m-%d %H:%M"))
    with pytest.raises(CourseError, match="--timezone"):
        read(tmp_path, lines)
    own = read(tmp_path, lines, timezone="Europe/Berlin")
    assert own.series.values[0].tolist() == VALUES and own.last_time == hours[-1]


def test_an_excel_workbook_is_read(tmp_path):
    pandas.DataFrame({"day": DAYS, "y": VALUES}).to_excel(tmp_path / "a.xlsx", index=False)
    own = read_series(tmp_path / "a.xlsx")
    assert own.series.values[0].tolist() == VALUES and own.last_time == DAYS[-1]


def test_too_large_a_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.csv", "wb") as file:
        file.truncate(200_000_000)
    with pytest.raises(CourseError, match="150 MB"):
        read_series(tmp_path / "a.csv")
