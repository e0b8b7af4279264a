"""The subcommands about homework: call the library, print the result, return the exit status."""

import sys
from argparse import Namespace
from collections import Counter
from typing import Any

from course_lib.errors import CourseError


class NotGiven(float):
    """A flag's default, where a remembered value must win over it."""


def new(arguments: Namespace) -> int:
    from course_lib.grading.release.scaffold import new_homework

    for path in new_homework(arguments.folder):
        print(f"wrote {path}")
    return 0


def check(arguments: Namespace) -> int:
    from course_lib.grading.execution.kernels import Sandbox
    from course_lib.grading.execution.marking import mark_notebook
    from course_lib.grading.intake.beside import side_files_of
    from course_lib.grading.questions.checks import unpack
    from course_lib.grading.release.handout import packed_checks
    from course_lib.grading.reports.exports import describe
    from course_lib.notebooks.io import read_notebook

    notebook = read_notebook(arguments.notebook)
    packed = packed_checks(notebook)
    if packed is None:
        raise CourseError(
            f"{arguments.notebook.name} has no cell that loads the checks: copy that cell from a"
            " fresh hand-out."
        )
    with Sandbox() as sandbox:
        result = mark_notebook(
            notebook, unpack(packed), sandbox, side_files_of(arguments.notebook, notebook)
        )
    print("\n".join([*(line for mark in result.marks for line in describe(mark)), *result.notes]))
    total = sum(mark.points for mark in result.marks)
    print(
        f"Visible checks: {result.score:g} of {total:g}. The grader uses other inputs of the same"
        " kinds."
    )
    return int(any(mark.status != "correct" for mark in result.marks))


def assign(arguments: Namespace) -> int:
    from course_lib.files import write_atomically
    from course_lib.grading.questions.homework import homework_folders, load_homework
    from course_lib.grading.release import repository
    from course_lib.grading.release.autograder import autograder_zip

    homeworks = [load_homework(name) for name in arguments.homework or homework_folders()]
    if not homeworks:
        raise CourseError(
            "This copy of the course has no instructor/ folder: give a homework's path."
        )
    for note in (note for homework in homeworks for note in homework.notes):
        print(note, file=sys.stderr)
    if not arguments.gradescope:
        for path in repository.assign(homeworks, arguments.out, solutions=arguments.solutions):
            print(f"wrote {path}")
        return 0
    if (arguments.out / "start.py").exists():
        raise CourseError(
            "An autograder holds the solutions, and that is a course's folder: choose another"
            " --out."
        )
    for name, content in {h.name: autograder_zip(h) for h in homeworks}.items():
        write_atomically(arguments.out / f"{name}-autograder.zip", content)
        print(f"wrote {arguments.out / name}-autograder.zip, which holds the solutions")
    return 0


def policy_of(arguments: Namespace) -> Any:
    from course_lib.grading.reports.settings import Policy
    from course_lib.grading.reports.times import parse_time

    try:
        due = parse_time(arguments.due) if arguments.due else None
    except ValueError as error:
        raise CourseError(
            f"--due '{arguments.due}' is not a time: write it like 2027-03-01T18:00."
        ) from error
    penalty = None if isinstance(arguments.late_penalty, NotGiven) else arguments.late_penalty
    return Policy(
        arguments.roster, arguments.column, due, penalty, arguments.encoding, arguments.groups
    )


def report(homework: Any, records: Any, arguments: Namespace, warnings: list[str]) -> int:
    from course_lib.grading.flags import Cause
    from course_lib.grading.reports import settings
    from course_lib.grading.reports.folder import write_reports

    rows, more = write_reports(
        homework, records, arguments.out, policy_of(arguments), forget=arguments.forget
    )
    if in_use := settings.load(arguments.out, homework.name).policy.describe():
        print(f"this folder's settings: {in_use}")
    statuses = Counter(row.result.status for row in rows)
    print(", ".join(f"{count} {status}" for status, count in statuses.items()))
    print(f"wrote {arguments.out / 'gradebook.csv'}; start with report.html beside it")
    for warning in warnings + more:
        print(warning, file=sys.stderr)
    unapplied = any(getattr(warning, "cause", None) is Cause.NOT_APPLIED for warning in more)
    return int("error" in statuses or unapplied)


def grade(arguments: Namespace) -> int:
    from course_lib.grading.classwork import grade_class
    from course_lib.grading.execution.limits import Limits
    from course_lib.grading.questions.homework import load_homework
    from course_lib.grading.reports.folder import check_inputs

    homework = load_homework(arguments.homework)
    check_inputs(homework, arguments.out, policy_of(arguments), forget=arguments.forget)
    limits = {
        name: value
        for name in ("cell_seconds", "submission_seconds", "memory_mb")
        if (value := getattr(arguments, name))
    }
    outcome = grade_class(
        homework,
        arguments.submissions,
        arguments.out,
        jobs=arguments.jobs,
        limits=Limits(**limits),
        require_isolation=arguments.require_isolation,
        regrade=arguments.regrade,
        shard=arguments.shard,
    )
    print(f"graded now: {outcome.ran}; kept from before: {len(outcome.records) - outcome.ran}")
    if arguments.shard:
        arguments.roster = arguments.groups = None  # the other shards' students are not missing
    return report(homework, outcome.records, arguments, outcome.warnings)


def merge(arguments: Namespace) -> int:
    from course_lib.grading.questions.homework import load_homework
    from course_lib.grading.reports import shards, sheets
    from course_lib.grading.reports.folder import check_inputs

    homework = load_homework(arguments.homework)
    check_inputs(homework, arguments.out, policy_of(arguments), forget=arguments.forget)
    for folder in arguments.shards:
        if folder.resolve() != arguments.out.resolve() and sheets.have_entries(
            folder, homework, arguments.encoding
        ):
            raise CourseError(
                f"{folder} has marks of yours, which belong in the merged folder. Move its"
                " written.csv and overrides.csv aside, merge, and copy your entries into the new"
                " ones."
            )
    return report(
        homework, shards.merge(homework.name, arguments.shards, arguments.out), arguments, []
    )
