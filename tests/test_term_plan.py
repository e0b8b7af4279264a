"""The plan of 14 weeks, against what the notebooks say of their own times and prerequisites."""

import json
import re
import shlex
from collections import Counter

import pytest

from course_lib.files import course_root
from course_lib.notebooks.lectures import find_lecture

PAGE = (course_root() / "docs/instructors.md").read_text(encoding="utf-8")
MOST_HOURS = 11
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
each_ending = pytest.mark.parametrize("ending", ["A", "B"])


def weeks(ending):
    """Each week's number, lectures, work at home and stated hours."""
    tables = [PAGE.split(f"### {title}")[1] for title in ("The core", f"Ending {ending}")]
    lines = [line for table in tables for line in table.split("\n#")[0].splitlines()]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [
        (int(week), re.findall(r"^\d\d\b", f"{first}\n{second}", re.M), home, float(hours))
        for week, first, second, home, hours in (row for row in rows if row and row[0].isdecimal())
    ]


def first_cell(name):
    """`name` is a lecture's number, or such as hw1 or project2."""
    folder = course_root() / "notebooks/homework"
    (path,) = [find_lecture(name)] if name.isdecimal() else folder.glob(f"{name}_*.ipynb")
    return "".join(json.loads(path.read_bytes())["cells"][0]["source"])


def stated_hours(name):
    """Of a range, the upper end. A lecture states its core path first."""
    pattern = r"(?:Study time:\*\*|Allow) (?:about |\w+ to )([\w.]+)( and a half)? hour"
    count, half = re.search(pattern, first_cell(name)).groups()
    return (WORDS.index(count) if count in WORDS else float(count)) + 0.5 * bool(half)


def tasks(home):
    """Each task's choice of notebooks, and the hours that the week gives to it."""
    for task in filter(None, home.split(", ")):
        kind, numbers, hours = re.fullmatch(
            r"([a-z]+) ?([\d or]*?)(?: ?\((\d+) h\))?", task
        ).groups()
        names = [kind + number for number in re.findall(r"\d+", numbers)]
        yield names, float(hours) if hours else max(map(stated_hours, names))


@each_ending
def test_no_week_takes_more_hours_than_it_says_or_than_the_limit(ending):
    assert [week[0] for week in weeks(ending)] == list(range(1, 15))
    allowed = Counter()
    for week, lectures, home, stated in weeks(ending):
        hours = sum(map(stated_hours, set(lectures))) + sum(each for _, each in tasks(home))
        assert stated - 1 <= hours <= stated <= MOST_HOURS, f"week {week} takes {hours} hours"
        for names, each in tasks(home):
            allowed.update(dict.fromkeys(names, each))
    assert allowed == {name: stated_hours(name) for name in allowed}


@each_ending
def test_nothing_comes_before_a_lecture_that_it_needs(ending):
    taught = set()
    for week, lectures, home, _ in weeks(ending):
        for name in [*lectures, *(name for names, _ in tasks(home) for name in names)]:
            needs = re.search(r"You need.*?(?=\*\*Study time|$)", first_cell(name), re.M)
            needed = set(re.findall(r"(\d\d)_\w+\.ipynb", needs[0] if needs else ""))
            assert needed <= taught, f"{name}, in week {week}"
            taught.add(name)


@pytest.mark.parametrize(
    ("exam", "ending", "week"), [("midterm", "A", 7), ("final A", "A", 14), ("final B", "B", 14)]
)
def test_an_exam_is_drawn_from_what_was_taught(exam, ending, week, course, tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_SECRET", "for the test")
    arguments = shlex.split(re.search(rf"\| {exam} \| `course (.*)`", PAGE)[1])
    status, _, error = course(*arguments, "--no-pdf", "--versions", "1", "--out", tmp_path)
    assert status == 0 and len(list(tmp_path.glob("*.html"))) == 2, error
    ranges = [part.split("-") for part in arguments[arguments.index("--lectures") + 1].split(",")]
    asked = {f"{n:02}" for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1)}
    assert asked <= {lecture for each in weeks(ending)[: week - 1] for lecture in each[1]}
