"""`course exam`: its options, and the steps from the bank to the files."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from course_lib.errors import CourseError

if TYPE_CHECKING:
    from course_lib.exams.bank import Bank
    from course_lib.exams.drawing import Exam
    from course_lib.exams.problem import Question

DEFAULT_MINUTES = 60
MOST_VERSIONS = 26  # one for each letter


def add_exam_options(exam: ArgumentParser, positive: Callable[[str], int]) -> None:
    which = exam.add_mutually_exclusive_group()
    which.add_argument("--lectures", metavar="NUMBERS", help="draw from these, such as 01-07")
    which.add_argument("--questions", metavar="A,B", help="or take these questions, in this order")
    exam.add_argument("--out", type=Path, metavar="DIR")
    exam.add_argument("--name", default="Exam", help="another name gives other numbers")
    exam.add_argument(
        "--minutes",
        type=positive,
        metavar="N",
        help=f"default: {DEFAULT_MINUTES}, or what the --questions take",
    )
    exam.add_argument(
        "--versions", type=positive, metavar="N", help="default: 2 papers, or 10 draws to import"
    )
    exam.add_argument("--format", choices=["paper", "moodle", "qti"], default="paper")
    exam.add_argument(
        "--bank",
        type=Path,
        action="append",
        default=[],
        metavar="DIR",
        help="a folder of your own questions, in addition to the course's",
    )
    exam.add_argument("--instructions", type=Path, metavar="FILE", help="Markdown for the cover")
    exam.add_argument("--paper-size", choices=["a4", "letter"], default="a4")
    exam.add_argument("--no-pdf", action="store_true", help="write only HTML")
    exam.add_argument("--list", action="store_true", help="only show the bank's questions")


def exam(arguments: Namespace) -> int:
    from course_lib.exams.bank import bank_folders, read_bank
    from course_lib.secret import secret_of

    if not arguments.list:
        check_options(arguments)
    folders = bank_folders(arguments.bank)
    candidates = candidates_in(read_bank(folders), arguments)
    if arguments.list:
        list_questions(candidates)
        return 0
    drawn = draw_exam(candidates, arguments, secret_of(folders[0]))
    stem = re.sub(r"\W+", "-", drawn.name.lower()).strip("-") or "exam"
    (write_on_paper if arguments.format == "paper" else write_for_import)(drawn, stem, arguments)
    return 0


def check_options(arguments: Namespace) -> None:
    from course_lib.files import check_writable
    from course_lib.grading.release.stages import FILE

    if arguments.out is None or (arguments.lectures is None and arguments.questions is None):
        raise CourseError("Give --out, and --lectures or --questions: see `course exam --help`.")
    if not 0 < len(arguments.name.strip()) <= 80:
        raise CourseError("--name must have from 1 to 80 characters, such as 'Midterm 2027'.")
    if (arguments.versions or 0) > MOST_VERSIONS:
        raise CourseError(f"An exam has at most {MOST_VERSIONS} versions: lower --versions.")
    out = arguments.out.resolve()
    if released := [folder for folder in (out, *out.parents) if (folder / FILE).exists()]:
        raise CourseError(f"{released[0]} is a students' repository: choose another --out.")
    tool = "text2qti" if arguments.format == "qti" else "sphinx-mathjax-offline"
    if arguments.format != "moodle" and find_spec(tool) is None:
        raise CourseError(f'This needs {tool}: install it with `pip install ".[exams]"`.')
    check_writable(out)


def candidates_in(bank: "Bank", arguments: Namespace) -> list["Question"]:
    from course_lib.exams.bank import named_questions
    from course_lib.grading.release.stages import lecture_numbers

    if arguments.questions is not None:
        return named_questions(bank, arguments.questions)
    if arguments.lectures in (None, "all"):
        return list(bank.values())
    lectures = lecture_numbers(arguments.lectures)
    found = [question for question in bank.values() if question.lecture in lectures]
    if not found:
        raise CourseError(f"The bank has no question on {arguments.lectures}: see --bank.")
    if lacking := sorted(set(lectures) - {question.lecture for question in found}):
        print(f"The bank has no question on lecture {', '.join(lacking)}.")
    return found


def list_questions(questions: list["Question"]) -> None:
    from course_lib.exams.drawing import FEW_ANSWERS, TRIALS, distinct_answers, draw

    width = max(len(question.name) for question in questions)
    print(f"lecture  {'question':{width}}  minutes  points  distinct answers in {TRIALS} draws")
    for question in questions:
        points, count = draw(question, "").points, distinct_answers(question)
        remark = "  can be learned by heart" * (count < FEW_ANSWERS)
        sizes = f"{question.minutes:7}  {points:6}  {count:3}"
        print(f"{question.lecture:7}  {question.name:{width}}  {sizes}{remark}")


def draw_exam(questions: list["Question"], arguments: Namespace, secret: str) -> "Exam":
    from course_lib.exams.drawing import Exam, choose_questions, draw_versions

    name, minutes = " ".join(arguments.name.split()), arguments.minutes
    seed = f"{secret}\0{name}"
    if arguments.questions is None:
        minutes, candidates = minutes or DEFAULT_MINUTES, questions
        questions = choose_questions(candidates, minutes, seed)
        if not questions:
            raise CourseError(f"No question takes {minutes} minutes or less: raise --minutes.")
        if missed := sorted({q.lecture for q in candidates} - {q.lecture for q in questions}):
            print(f"The time allows no question on lecture {', '.join(missed)}.")
    needed = sum(question.minutes for question in questions)
    if minutes and needed > minutes:
        raise CourseError(f"The questions take {needed} minutes: raise --minutes, or name fewer.")
    count = arguments.versions or (2 if arguments.format == "paper" else 10)
    draws = [draw_versions(question, seed, count) for question in questions]
    drawn = Exam(name, minutes or needed, questions, draws)
    print(f"{name}: {drawn.points} points, and about {needed} of {drawn.minutes} minutes")
    print(f"questions: {','.join(question.name for question in questions)}")
    return drawn


def write_on_paper(drawn: "Exam", stem: str, arguments: Namespace) -> None:
    from course_lib.encodings import decode, read_users_file
    from course_lib.exams.papers import write_papers

    path = arguments.instructions
    try:
        instructions = decode(read_users_file(path, largest_mb=1)) if path else ""
    except ValueError as error:
        raise CourseError(f"{path} {error}: save it as Markdown in UTF-8.") from error
    options = (instructions, arguments.paper_size)
    for line in write_papers(drawn, arguments.out, stem, *options, pdf=not arguments.no_pdf):
        print(line, flush=True)


def write_for_import(drawn: "Exam", stem: str, arguments: Namespace) -> None:
    from course_lib.exams.platforms import left_out, markable_parts
    from course_lib.files import write_atomically

    points = sum(part.points for first, *_ in drawn.draws for part in markable_parts(first))
    if not points:
        raise CourseError("A person must mark all of these questions: choose others, or paper.")
    if arguments.format == "moodle":
        from course_lib.exams.moodle import moodle_xml

        path, content = arguments.out / f"{stem}-moodle.xml", moodle_xml(drawn)
    else:
        from course_lib.exams.qti import qti_zip

        path, content = arguments.out / f"{stem}-qti.zip", qti_zip(drawn)
    write_atomically(path, content)
    print(*left_out(drawn), f"wrote {path}, with {points} points and their answers", sep="\n")
