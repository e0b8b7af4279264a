"""`course totals`: its options, their defaults in `course.toml`, and its output."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from course_lib.cli.homework import tell
from course_lib.errors import CourseError
from course_lib.settings import read_section, settings_path

# Each key of [totals], with an example of its value.
EXAMPLES = {
    "weights": "{ homework = 40, final = 60 }",
    "groups": '{ homework = ["hw*"] }',
    "drop_lowest": "{ homework = 1 }",
    "marks": '["../exams.csv"]',
}


def add_totals_options(parser: argparse.ArgumentParser) -> None:
    def add_list(option: str, metavar: str, text: str, **more: Any) -> None:
        parser.add_argument(
            option, nargs="+", action="extend", default=[], metavar=metavar, help=text, **more
        )

    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    add_list("--weights", "WEIGHT", "as NAME=WEIGHT, or one for each folder (default: its points)")
    add_list("--group", "NAME=A,B", "assessments that count equally, such as 'homework=hw*'")
    add_list("--drop-lowest", "GROUP=N", "leave out each student's N lowest scores of a group")
    add_list("--marks", "CSV", "outside marks, in columns such as student, 'final / 60'", type=Path)
    parser.add_argument(
        "--so-far", action="store_true", help="leave out the work that has not been given yet"
    )


def pairs(words: Sequence[str], option: str, value: str, example: str) -> dict[str, str]:
    """Read an option's NAME=VALUE pairs. `value` is the pattern of a value."""
    found = {}
    for word in words:
        pair = re.fullmatch(rf"\s*([^=]+?)\s*=\s*({value})\s*", word)
        if not pair or pair[1] in found:
            raise CourseError(f"{option} needs each name once, as in {example}: correct '{word}'.")
        found[pair[1]] = pair[2]
    return found


def rules_in_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the fields of `Rules` that the options give."""
    weight, rules = r"\d*\.?\d+%?", dict[str, Any]()
    words = [word.strip() for text in arguments.weights for word in text.split(",") if word.strip()]
    if words and all(re.fullmatch(weight, word) for word in words):
        rules["weights_in_order"] = [float(word.rstrip("%")) for word in words]
    elif words:
        named = pairs(words, "--weights", weight, "hw1=20")
        rules["weights"] = {name: float(text.rstrip("%")) for name, text in named.items()}
    if groups := pairs(arguments.group, "--group", ".+", "homework=hw1,hw2"):
        rules["groups"] = {name: re.split(r"\s*,\s*", text) for name, text in groups.items()}
    if drops := pairs(arguments.drop_lowest, "--drop-lowest", r"\d{1,3}", "homework=1"):
        rules["drop_lowest"] = {name: int(text) for name, text in drops.items()}
    return rules


def rules_of_the_course() -> dict[str, Any]:
    """Read and check the table [totals] of `course.toml`."""

    def are_texts(value: object) -> bool:
        return isinstance(value, list) and all(isinstance(each, str) for each in value)

    fits = {
        "weights": lambda value: type(value) in (int, float) and value >= 0,
        "groups": are_texts,
        "drop_lowest": lambda value: type(value) is int and value >= 0,
    }
    section = read_section("totals", list(EXAMPLES))
    for key, value in section.items():
        if not (
            are_texts(value)
            if key == "marks"
            else isinstance(value, dict) and all(map(fits[key], value.values()))
        ):
            raise CourseError(f"In {settings_path()}, write {key} like {key} = {EXAMPLES[key]}.")
    return section


def totals(arguments: argparse.Namespace) -> int:
    from course_lib.grading.store.history import replace_sheet
    from course_lib.grading.term.totals import totals as totals_of
    from course_lib.grading.term.weights import Rules

    course = rules_of_the_course()
    listed = [settings_path().parent / name for name in course.pop("marks", [])]
    marks = arguments.marks or [path for path in listed if path.exists() or not arguments.so_far]
    if arguments.out.resolve().parent in map(Path.resolve, arguments.folders):
        raise CourseError(f"{arguments.out} is inside a results folder: choose another --out.")
    if arguments.out.resolve() in map(Path.resolve, marks):
        raise CourseError(f"{arguments.out} holds your outside marks: choose another --out.")
    rules = ({} if arguments.weights else course) | rules_in_options(arguments)
    result = totals_of(
        arguments.folders, Rules(**rules, so_far=arguments.so_far), marks, arguments.encoding
    )
    if copy := replace_sheet(arguments.out, result.gradebook):
        print(f"kept the old file as {copy}")
    print(*result.method, f"wrote {arguments.out}", sep="\n")
    return tell(result.warnings)
