import json
import math
from datetime import datetime, timedelta

import pandas
import pytest

from course_lib import load_pretrained
from course_lib.datasets.own import read_series
from course_lib.errors import CourseError

TIMES = [datetime(2024, 1, 8) + timedelta(hours=12 * n) for n in range(30)]
VALUES = [[1000.25 + n for n in range(30)], [-0.5 * n for n in range(30)]]


def lines(dates="%Y-%m-%d %H:%M", between=",", number=str, header=("date", "load", "heat")):
    rows = [
        [t.strftime(dates)] * bool(dates) + [number(a), number(b)]
        for t, a, b in zip(TIMES, *VALUES, strict=True)
    ]
    return [between.join(row) for row in [header] * bool(header) + rows]


def read(tmp_path, rows, **options):
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    return read_series(tmp_path / "a.csv", **options)


def german(x):
    return f"{x:,.2f}".translate(str.maketrans(",.", ".,"))


CLEAN = lines()
SAME = {
    "clean": CLEAN,
    "tabs": lines(between="\t"),
    "german": lines("%d.%m.%Y %H:%M", ";", german),
    "quoted decimal commas": lines(number=lambda x: f'"{german(x)}"'),
    "thousands": lines(number=lambda x: f'"{x:,}"'),
    "american": lines("%m/%d/%y %I:%M %p"),
    "month names": lines("%d %b %Y %H:%M"),
    "zone": lines("%Y-%m-%dT%H:%M:%SZ"),
    "date and time apart": lines("%Y/%m/%d,%H:%M", header=("Date", "Time", "load", "heat")),
    "title": ["Report of May 2024", "", *CLEAN],
    "padded title": ["Report,,", ",,", *CLEAN],
    "no header": CLEAN[1:],
    "title and no header": ["Report", *CLEAN[1:]],
    "newest first": CLEAN[:1] + CLEAN[:0:-1],
    "no dates": lines("", header=("load", "heat")),
    "numbers alone": lines("", ";", german, header=()),
    "an index": [f"{n or ''},{row}" for n, row in enumerate(CLEAN)],
}


@pytest.mark.parametrize("kind", SAME)
def test_a_series_reads_the_same_however_it_was_saved(kind, tmp_path):
    own = read(tmp_path, SAME[kind])
    assert own.series.values.tolist() == VALUES
    assert own.next_times(1) == [
        30 if kind in ("no dates", "numbers alone") else datetime(2024, 1, 23)
    ]


def with_row(line, row):
    return [*CLEAN[: line - 1], *row, *CLEAN[line:]]


@pytest.mark.parametrize(
    ("rows", "message", "options", "fourth"),
    [
        (with_row(5, []), "line 5: .* --gaps interpolate", {"gaps": "interpolate"}, 1002.25),
        (with_row(5, []), "line 5: .* --gaps ignore", {"gaps": "ignore"}, 1004.25),
        (
            with_row(5, ["2024-01-09 12:00,NA,1"]),
            "line 5: a value is missing",
            {"gaps": "interpolate"},
            1002.25,
        ),
        (
            with_row(5, ["2024-01-09 12:00,2,1", "2024-01-09 12:00,4,1"]),
            "line 6: .* twice.* --duplicates",
            {"duplicates": "mean"},
            3,
        ),
        (
            with_row(5, ["2024-01-09 12:00,7,hot"]),
            "line 5: 'hot' in column heat",
            {"columns": "Load"},
            7,
        ),
        (
            ["a;b", *(f"1,{n:03};2" for n in range(9))],
            "line 2: '1,000' .* --decimal",
            {"decimal": "comma"},
            1.003,
        ),
        (["load", *(f"{n},5" for n in range(9))], "one number or two", {"decimal": "comma"}, 3.5),
        (
            ["date,x", *(f"01/{n:02}/2024,{n}" for n in range(1, 9))],
            "line 3: .* --dates day-first",
            {"dates": "day-first"},
            4,
        ),
    ],
    ids=range(8),
)
def test_a_doubt_is_named_with_its_row_and_a_flag_settles_it(
    rows, message, options, fourth, tmp_path
):
    with pytest.raises(CourseError, match=message):
        read(tmp_path, rows)
    own = read(tmp_path, rows, **options)
    assert own.series.values[0, 3] == pytest.approx(fourth)
    assert bool(own.notes) == bool({"gaps", "duplicates"} & set(options))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (with_row(2, ["2024-01-08 00:00,x,y"]), "line 2: 'x'"),
        (with_row(2, ["2024-01-08 00:00,,1"]), "line 2: a value is missing at one end"),
        (with_row(9, ["soon,1,2"]), "line 9: 'soon' is not a date"),
        (with_row(9, ["2024-01-11 12:00,inf,2"]), "line 9: 'inf'"),
        (with_row(9, ["2024-01-11 12:07,1,2"]), "too uneven"),
        ([*CLEAN, "Total,5,6"], "line 32: 'Total' is not a date"),
    ],
    ids=range(6),
)
def test_what_no_flag_can_mend_is_named(rows, message, tmp_path):
    with pytest.raises(CourseError, match=message):
        read(tmp_path, rows, gaps="interpolate")


@pytest.mark.parametrize("step", ["B", "MS", "ME", "QS", "YS", "W", "15min"])
def test_calendar_steps_are_not_gaps(step, tmp_path):
    times = pandas.date_range("2001-01-01", periods=32, freq=step)
    assert read(tmp_path, [f"{t},1.5" for t in times[:30]]).next_times(2) == list(times[30:])


def test_the_command_continues_a_series_in_its_own_units(course, tmp_path):
    def load(n):
        return 5000 + 100 * math.sin(2 * math.pi * n / 7)

    days = pandas.date_range("2020-01-01", periods=205)
    rows = ["day,load,flat", *(f"{day:%Y-%m-%d},{load(n)},3" for n, day in enumerate(days[:200]))]
    (tmp_path / "a.csv").write_text("\n".join(rows), encoding="utf-8")
    command = ["train", "forecast", "--data", tmp_path / "a.csv", "--out", tmp_path / "m"]
    status, _, error = course(*command)
    assert status == 2 and "has 200 steps" in error and "--horizon" in error
    assert course(*command, "--horizon", 5)[0] == 0
    written = pandas.read_csv(tmp_path / "m/forecast.csv", parse_dates=["time"])
    assert list(written.time) == list(days[200:]) and list(written.flat) == pytest.approx([3] * 5)
    assert list(written.load) == pytest.approx([load(n) for n in range(200, 205)], abs=0.1)
    assert pandas.read_csv(tmp_path / "m/comparison.csv").notna().all(axis=None)
    assert json.loads((tmp_path / "m/metrics.json").read_bytes())["mse"] < 1e-6
    assert load_pretrained(tmp_path / "m").horizon == 5
    assert (tmp_path / "m/forecast.png").read_bytes().startswith(b"\x89PNG")
