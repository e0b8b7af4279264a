"""The command line's grammar."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from course_lib import __version__
from course_lib.cli import audit, commands, homework
from course_lib.cli.exam import add_exam_options, exam
from course_lib.cli.late_rules import add_late_options
from course_lib.cli.totals import add_totals_options, totals
from course_lib.errors import CourseError
from course_lib.notebooks.profiles import PROFILES


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CourseError(f"{message}: see `{self.prog} --help`.")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 0 to 2^32 - 1")
    return int(text)


def shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"'{text}' is not K/N, with K from 1 to N")
    return int(found[1]), int(found[2])


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"'{name}' is no encoding, as cp1250 or gbk is") from None
    return name


def add_encoding(parser: argparse.ArgumentParser, of: str) -> None:
    text = f"of {of}, such as cp1250 (default: Unicode, or else Windows-1252)"
    parser.add_argument("--encoding", type=encoding, metavar="NAME", help=text)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        choices=PROFILES,
        default=os.environ.get("COURSE_PROFILE", "laptop"),
        help="how large a run (default: %(default)s)",
    )
    parser.add_argument(
        "--device",
        default=os.environ.get("COURSE_DEVICE", "auto"),
        help="auto, cpu, cuda, cuda:N or mps",
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N")


def add_text_columns(command: argparse.ArgumentParser) -> None:
    command.add_argument("--text-column", metavar="NAME", help="or its number, from 1")
    command.add_argument("--second-text-column", metavar="NAME", help="for pairs of texts")


def add_skipping(command: argparse.ArgumentParser, text: str) -> None:
    command.add_argument("--skip-incomplete", action="store_const", const=True, help=text)


def add_series_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--time-column", metavar="NAME", help="or its number, from 1")
    command.add_argument(
        "--columns", metavar="A,B", help="the columns or series to forecast (default: all)"
    )
    command.add_argument("--header-line", type=int, metavar="N", help="0 if there is no header")
    command.add_argument(
        "--order",
        choices=["oldest-first", "newest-first"],
        help="take the rows as consecutive steps, without reading their times",
    )
    command.add_argument("--decimal", choices=["point", "comma"])
    command.add_argument("--dates", choices=["day-first", "month-first"])
    command.add_argument(
        "--gaps",
        choices=["interpolate", "ignore"],
        help="interpolate repeats the value before a gap; ignore skips missing times",
    )
    command.add_argument(
        "--duplicates", choices=["first", "last", "mean"], help="for rows with the same time"
    )
    command.add_argument(
        "--series-column", metavar="A,B", help="what names a series, if a row does"
    )
    command.add_argument("--timezone", metavar="ZONE", help="of local times, such as Europe/Berlin")
    command.add_argument(
        "--missing", metavar="MARK", help="of a missing value, as in --missing=-999"
    )
    add_skipping(command, "leave out the first and last times, where a series has no value")


def add_prediction(predict: argparse.ArgumentParser) -> None:
    predict.add_argument("folder", type=Path, metavar="FOLDER", help="what `course train` saved")
    predict.add_argument("--data", type=Path, required=True, metavar="FILE")
    predict.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".csv, .tsv, .jsonl or .xlsx"
    )
    add_text_columns(predict)
    add_series_options(predict)
    add_encoding(predict, "the --data file")


def add_training(train: argparse.ArgumentParser) -> None:
    tasks = train.add_subparsers(required=True, dest="task", metavar="TASK")

    def add(name: str, text: str, data: str) -> argparse.ArgumentParser:
        task = tasks.add_parser(name, help=text, description=text)
        task.set_defaults(command=commands.train)
        task.add_argument("--data", metavar="NAME_OR_FILE", help=data)
        add_run_options(task)
        task.add_argument(
            "--out", type=Path, metavar="DIR", help="default: a new folder under runs"
        )
        task.add_argument("--steps", type=positive, metavar="N", help="in place of the recipe's")
        task.add_argument(
            "--accumulate",
            type=positive,
            metavar="N",
            help="gradient accumulation: split each batch into N micro-batches, to save memory",
        )
        task.add_argument(
            "--save-seconds",
            type=float,
            default=30,
            metavar="S",
            help="between checkpoints (default: 30)",
        )
        return task

    lm = add("lm", "a language model", "tiny_shakespeare (default), captions, or a text file")
    lm.add_argument(
        "--target-loss", type=float, metavar="NATS", help="stop at this validation loss"
    )
    lm.add_argument(
        "--small", action="store_true", help="a smaller model, which reaches a loss of 1.88 soonest"
    )
    add("translate", "English to German", "multi30k")
    add("vit", "a Vision Transformer", "fashion_mnist")

    classify = add(
        "classify",
        "fine-tune BERT on labelled texts, or pairs of texts",
        "20newsgroups (default), sst2, sick, or a CSV, TSV, JSON Lines or Excel file",
    )
    add_text_columns(classify)
    classify.add_argument("--label-column", metavar="NAME")
    classify.add_argument("--checkpoint", metavar="NAME_OR_DIR", help="the encoder to start from")
    classify.add_argument(
        "--pooling",
        choices=["mean", "cls"],
        help="mean is better with few labels, and only cls can be saved for transformers (default:"
        " cls for sst2 and for pairs)",
    )
    classify.add_argument(
        "--max-length",
        type=positive,
        metavar="TOKENS",
        help="texts are truncated to it (default: 128)",
    )
    add_skipping(classify, "leave out the rows that lack a text or a label")

    forecast = add(
        "forecast",
        "compare forecasters, and continue a series",
        "etth1 (default), etth2, exchange, or a CSV or Excel file",
    )
    forecast.add_argument(
        "--horizon", type=positive, default=96, metavar="H", help="steps to forecast (default: 96)"
    )
    forecast.add_argument(
        "--look-back", type=positive, metavar="L", help="default: 336, or less for a short series"
    )
    add_series_options(forecast)
    for task in (lm, classify, forecast):
        add_encoding(task, "the --data file")


def add_homework(add: Callable[..., argparse.ArgumentParser]) -> None:
    check = add("check", homework.check, "run a homework's visible checks as the grader would")
    check.add_argument("notebook", type=Path, metavar="NOTEBOOK")

    new = add("new", homework.new, "start a homework of your own")
    new.add_argument("folder", type=Path, metavar="DIR")
    new.add_argument("--lecture", metavar="LECTURE", help="make it of this lecture's exercises")

    audits = add("audit", audit.audit, "list the wrong answers that a homework gives full marks")
    audits.add_argument("homework", nargs="*", metavar="HOMEWORK", help="a name or a folder")
    audits.add_argument(
        "--lecture", nargs="+", default=[], metavar="LECTURE", help="audit its exercises"
    )
    audits.add_argument(
        "--skip-training", action="store_true", help="leave out the questions that train a model"
    )
    audits.add_argument(
        "--jobs",
        type=positive,
        default=min(8, os.cpu_count() or 1),
        metavar="N",
        help="changed solutions to grade at once (default: %(default)s)",
    )

    assign = add(
        "assign", homework.assign, "prove homework sound and build the students' repository"
    )
    assign.add_argument(
        "homework", nargs="*", metavar="HOMEWORK", help="a name or a folder (default: all)"
    )
    assign.add_argument("--out", type=Path, required=True, metavar="DIR")
    assign.add_argument(
        "--lectures",
        metavar="NUMBERS",
        help="release these, such as 00-05, and only named homework",
    )
    assign.add_argument("--url", help="the students' repository, to be written into the notebooks")
    instead = assign.add_mutually_exclusive_group()
    instead.add_argument(
        "--solutions", action="store_true", help="write worked notebooks, for after the deadline"
    )
    instead.add_argument("--gradescope", action="store_true", help="write only an autograder zip")

    grade = add("grade", homework.grade, "grade a notebook, a folder or a zip")
    merge = add("merge", homework.merge, "put the shards of a class together")
    for parser in (grade, merge):
        parser.add_argument("homework", metavar="HOMEWORK", help="a name or a folder")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")
        parser.add_argument(
            "--roster",
            type=Path,
            metavar="CSV",
            help="a Canvas or Moodle export to fill in, or a list of students",
        )
        parser.add_argument("--column", metavar="NAME", help="the roster's column for the scores")
        add_late_options(parser)
        parser.add_argument(
            "--groups", type=Path, metavar="CSV", help="who shares a submission: student, group"
        )
        parser.add_argument(
            "--forget",
            action="store_true",
            help="drop the roster, the groups and the rules for late work that --out remembers",
        )
        add_encoding(parser, "the roster, the times and your sheets")
    merge.add_argument("shards", type=Path, nargs="+", metavar="SHARD_DIR")
    grade.add_argument("submissions", type=Path, metavar="SUBMISSIONS")
    grade.add_argument(
        "--jobs",
        type=positive,
        default=min(4, os.cpu_count() or 1),
        metavar="N",
        help="notebooks to run at once (default: %(default)s)",
    )
    grade.add_argument(
        "--shard", type=shard, metavar="K/N", help="grade only this part of the class"
    )
    grade.add_argument(
        "--require-isolation",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="refuse to run students' code with less than full isolation (the default)",
    )
    grade.add_argument("--regrade", action="store_true", help="run unchanged notebooks again too")
    grade.add_argument("--cell-seconds", type=positive, metavar="N", help="default: 30")
    grade.add_argument("--submission-seconds", type=positive, metavar="N", help="default: 600")
    grade.add_argument("--memory-mb", type=positive, metavar="N", help="default: 2000")

    mark = add("mark", homework.mark, "open the marking page for a results folder")
    mark.add_argument("folder", type=Path, metavar="DIR")
    mark.add_argument("--marker", metavar="NAME", help="for the log (default: your login)")
    mark.add_argument("--hide-names", action="store_true", help="start with the names hidden")
    mark.add_argument("--no-browser", action="store_true", help="only print the address")
    mark.add_argument("--port", type=int, default=0, help="default: any free one")

    join = add("join", homework.join, "bring in the marks from other markers' copies of a folder")
    join.add_argument("folder", type=Path, metavar="DIR", help="the folder that takes the marks")
    join.add_argument("copies", type=Path, nargs="+", metavar="COPY")

    term = add("totals", totals, "join results folders and outside marks into the term's gradebook")
    add_totals_options(term)
    add_encoding(term, "the outside marks")


def build_parser() -> Parser:
    parser = Parser(prog="course", description="A hands-on course on Transformers.")
    parser.add_argument("--version", action="version", version=__version__)
    top = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Any, text: str, to: Any = top) -> argparse.ArgumentParser:
        subparser = to.add_parser(name, help=text, description=text)
        subparser.set_defaults(command=command)
        return subparser

    lab = add("lab", commands.lab, "open JupyterLab on your own copies of the notebooks")
    lab.add_argument("--in-place", action="store_true", help="open the originals, for authors")
    lab.add_argument("--no-browser", action="store_true", help="only print the address")
    lab.add_argument("--port", type=positive)

    init = add("init", commands.init, "make or refresh working copies of the notebooks")
    init.add_argument("folder", type=Path, metavar="DIR")

    run = add("run", commands.run, "execute lectures and test their claims")
    run.add_argument(
        "lectures", nargs="*", metavar="LECTURE", help="a number, name or path (default: all)"
    )
    add_run_options(run)
    run.add_argument("--out", type=Path, default=Path("runs"), metavar="DIR", help="default: runs")
    run.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter of the notebook",
    )
    run.add_argument(
        "--strict", action="store_true", help="also fail on a stand-in or an untested claim"
    )
    run.add_argument("--timeout", type=positive, metavar="SECONDS", help="the limit for one cell")

    add_homework(add)
    add_exam_options(add("exam", exam, "draw exams and keys from the question bank"), positive)
    add_training(add("train", None, "run a lecture's recipe, and save the model"))
    add_prediction(add("predict", commands.predict, "run a trained model on a new file"))

    data = add("data", None, "show or prefetch data sets and checkpoints")
    actions = data.add_subparsers(required=True, metavar="ACTION")
    add("list", commands.data_list, "show what the course downloads, and what is here", actions)
    fetch = add("fetch", commands.data_fetch, "download ahead of time", actions)
    fetch.add_argument(
        "names", nargs="*", metavar="NAME", help="from `course data list` (default: all)"
    )
    fetch.add_argument("--to", type=Path, metavar="DIR", help="write a mirror for COURSE_DATA")

    export = add("export", commands.export, "write the course as a web site and as slides")
    export.add_argument("--out", type=Path, required=True, metavar="DIR")
    export.add_argument("--url", help="the students' repository, for links to it and to Colab")
    export.add_argument("--no-pdf", action="store_true", help="do not print the decks")

    add("doctor", commands.doctor, "check this machine, and say how to mend it")
    gpu = add("check-gpu", commands.check_gpu, "verify the course on a GPU, and print a report")
    gpu.add_argument("lectures", nargs="*", metavar="LECTURE", help="default: all")
    gpu.add_argument("--device", default="auto", help="auto, cuda, cuda:N, mps, or cpu to compare")
    add("test", commands.test, "run the tests").add_argument(
        "--quick",
        action="store_true",
        help="only those that need no lecture, browser or training: about two minutes",
    )
    return parser
