"""The subcommands about homework: call the library, print the result, return the exit status."""

import gc
import sys
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from course_lib.cli.late_rules import rules_in_options, rules_of_the_course
from course_lib.errors import CourseError, Unavailable


def new(arguments: Namespace) -> int:
    from course_lib.grading.release.scaffold import new_homework

    for path in new_homework(arguments.folder, arguments.lecture):
        print(f"wrote {path}")
    return 0


def check(arguments: Namespace) -> int:
    from course_lib.grading.intake.written_answers import unwritten_answers
    from course_lib.grading.reports.exports import describe
    from course_lib.grading.self_check import check_notebook
    from course_lib.notebooks.io import read_notebook

    result, keys = check_notebook(arguments.notebook)
    concealed = [key.name for key in keys if key.form_only]
    for mark in result.marks:
        well_formed = mark.name in concealed and mark.status == "correct"
        print(f"{mark.name}: has the right form" if well_formed else "\n".join(describe(mark)))
    for name in unwritten_answers(read_notebook(arguments.notebook)):
        print(f"{name}: the cell for this answer is still empty. A person marks it.")
    counted = [mark for mark in result.marks if mark.name not in concealed]
    score, total = (sum(getattr(mark, name) for mark in counted) for name in ("score", "points"))
    more = "uses other inputs of the same kinds" if keys else "may have more tests"
    print(*result.notes, f"Visible checks: {score:g} of {total:g}. The grader {more}.", sep="\n")
    return int(any(mark.status != "correct" for mark in result.marks))


def homework_to_assign(arguments: Namespace) -> list[Any]:
    """With no names, all that can be had, unless this is a release of lectures."""
    from course_lib.grading.execution.resources import fetch
    from course_lib.grading.loading import homework_folders, load_homework

    if arguments.homework or (arguments.lectures and not arguments.gradescope):
        return [load_homework(name) for name in arguments.homework]
    if not homework_folders():
        raise CourseError(
            "This copy of the course has no instructor/ folder: give a homework's path."
        )
    homeworks = []
    for folder in homework_folders():
        try:
            homework = load_homework(folder)
            fetch(homework.config, folder)
            homeworks.append(homework)
        except Unavailable as error:
            print(f"Skipped {folder.name}. {error}", file=sys.stderr)
    return homeworks


def assign(arguments: Namespace) -> int:
    from course_lib.files import write_atomically
    from course_lib.grading.grade import warnings_about
    from course_lib.grading.gradescope import machine_advice
    from course_lib.grading.release import repository, stages
    from course_lib.grading.release.autograder import autograder_zip

    stages.extended(stages.Release(), arguments.lectures, arguments.url)  # refuses a typo at once
    homeworks = homework_to_assign(arguments)
    for note in (note for each in homeworks for note in each.notes + warnings_about(each)):
        print(note, file=sys.stderr)
    if not arguments.gradescope:
        options = {name: getattr(arguments, name) for name in ("solutions", "lectures", "url")}
        for path in repository.assign(homeworks, arguments.out, **options):
            print(f"wrote {path}")
        if released := stages.read_release(arguments.out).lectures:
            print(f"lectures released so far: {', '.join(released)}")
        for line in repository.dead_links(arguments.out):
            print(line)
        return 0
    if (arguments.out / "start.py").exists():
        raise CourseError(
            "An autograder holds the solutions, and that is a course's folder: choose another"
            " --out."
        )
    for homework, content in [(each, autograder_zip(each)) for each in homeworks]:
        write_atomically(arguments.out / f"{homework.name}-autograder.zip", content)
        print(f"wrote {arguments.out / homework.name}-autograder.zip, which holds the solutions")
        print(machine_advice(homework))
    return 0


def policy_of(arguments: Namespace) -> Any:
    from course_lib.grading.store.settings import Policy
    from course_lib.grading.store.times import readings_of, zone_named_in

    try:
        (due,) = readings_of(arguments.due) if arguments.due else (None,)
    except (ValueError, OverflowError) as error:
        raise CourseError(
            f"--due '{arguments.due}' is not one certain time: write it like '1 March 2027 18:00"
            " -05:00', or with a zone such as UTC or America/New_York."
        ) from error
    return Policy(
        arguments.roster,
        arguments.column,
        due,
        encoding=arguments.encoding,
        groups=arguments.groups,
        times=arguments.times,
        zone=zone_named_in(arguments.due or ""),
        **rules_in_options(arguments),
    )


def with_course_rules(arguments: Namespace, homework: str) -> tuple[Any, list[str]]:
    """Add those of `course.toml`'s late rules that neither an option nor the folder has."""
    from course_lib.grading.store import settings

    given, course = policy_of(arguments), settings.Policy(**rules_of_the_course())
    kept = settings.Policy() if arguments.forget else settings.load(arguments.out, homework).policy
    in_use = given.over(kept.over(course))
    rules = {name: getattr(in_use, name) for name in rules_in_options(arguments)}
    warnings = []
    if any(getattr(course, name) not in (None, value) for name, value in rules.items()):
        warnings.append(
            f"This folder's rules for late work differ from course.toml's ({course.describe()})."
            " To change the folder's, give them as options."
        )
    return replace(given, **rules), warnings


def report(
    homework: Any, records: Any, arguments: Namespace, policy: Any, warnings: list[str]
) -> int:
    from course_lib.grading.reports.writing import write_reports
    from course_lib.grading.store import runs, settings

    grades, more = write_reports(
        homework,
        records,
        arguments.out,
        policy,
        forget=arguments.forget,
        ends_run=True,
    )
    if moves := runs.load(arguments.out).moves:
        print(f"marks that moved: {len(moves)}", *moves, sep="\n    ")
    if in_use := settings.load(arguments.out, homework.name).policy.describe():
        print(f"this folder's settings: {in_use}")
    statuses = Counter(each.result.status for each in grades)
    print(", ".join(f"{count} {status}" for status, count in statuses.items()))
    print(f"wrote {arguments.out / 'gradebook.csv'}; start with report.html beside it")
    return tell(warnings + more) or int("error" in statuses)


def tell(warnings: list[str]) -> int:
    """Print the warnings. Return 1 if one is about a mark that was not applied, and otherwise 0."""
    from course_lib.grading.result import Cause

    for warning in warnings:
        print(warning, file=sys.stderr)
    return int(any(getattr(warning, "cause", None) is Cause.NOT_APPLIED for warning in warnings))


def grade(arguments: Namespace) -> int:
    from course_lib.grading.execution.server_start import started_early

    is_one_notebook = arguments.submissions.suffix == ".ipynb"
    with started_early(1 if is_one_notebook else arguments.jobs) as started:
        if "torch" not in sys.modules:
            import_grader()
        return grade_with(started, arguments)


def import_grader() -> None:
    """Import the grader without garbage collections, which would only walk torch's objects."""
    gc.disable()
    try:
        import_module("course_lib.grading.grade_class")
    finally:
        gc.freeze()
        gc.enable()


def grade_with(started: list[Any], arguments: Namespace) -> int:
    from course_lib.grading.execution.resources import limits_of
    from course_lib.grading.grade_class import grade_class
    from course_lib.grading.loading import load_homework
    from course_lib.grading.reports.writing import check_inputs

    homework = load_homework(arguments.homework)
    policy, warnings = with_course_rules(arguments, homework.name)
    check_inputs(homework, arguments.out, policy, forget=arguments.forget)
    limits = {n: getattr(arguments, n) for n in ("cell_seconds", "submission_seconds", "memory_mb")}
    outcome = grade_class(
        homework,
        arguments.submissions,
        arguments.out,
        jobs=arguments.jobs,
        limits=limits_of(homework, **limits),
        policy=policy,
        require_isolation=arguments.require_isolation,
        regrade=arguments.regrade,
        shard=arguments.shard,
        started=started,
    )
    print(f"graded now: {outcome.ran}; kept from before: {len(outcome.records) - outcome.ran}")
    if arguments.shard:  # the other shards' students are not missing
        policy = replace(policy, roster=None, groups=None, times=None)
    return report(homework, outcome.records, arguments, policy, warnings + outcome.warnings)


def merge(arguments: Namespace) -> int:
    from course_lib.grading.loading import load_homework
    from course_lib.grading.manual import sheets
    from course_lib.grading.reports.regrade import begin_run
    from course_lib.grading.reports.writing import check_inputs
    from course_lib.grading.store import runs, shards

    homework = load_homework(arguments.homework)
    policy, warnings = with_course_rules(arguments, homework.name)
    check_inputs(homework, arguments.out, policy, forget=arguments.forget)
    for folder in arguments.shards:
        if folder.resolve() != arguments.out.resolve() and sheets.have_entries(
            folder, homework.outline(), arguments.encoding
        ):
            raise CourseError(
                f"{folder} has marks of yours, which belong in the merged folder. Move its"
                " written.csv and overrides.csv aside, merge, and copy your entries into the new"
                " ones. For two markers' copies of one folder, use `course join`."
            )

    def begin(conditions: str) -> None:
        warnings.extend(begin_run(homework.outline(), arguments.out, conditions, policy))

    shards.merge(homework.name, arguments.shards, arguments.out, begin)
    records = runs.current_records(arguments.out, homework.name)
    return report(homework, records, arguments, policy, warnings)


def mark(arguments: Namespace) -> int:
    import asyncio
    import signal
    import webbrowser

    from course_lib.grading.manual.server import serve
    from course_lib.grading.manual.session import MarkingSession
    from course_lib.grading.reports import writing

    update_reports = partial(writing.update_reports, marker=arguments.marker)

    def announce(address: str) -> None:
        loop, serving = asyncio.get_running_loop(), asyncio.current_task()
        if serving and sys.platform != "win32":  # a closed terminal ends it as Ctrl-C does
            for ending in (signal.SIGHUP, signal.SIGTERM):
                loop.add_signal_handler(ending, serving.cancel)
        address += "&names=hidden" * arguments.hide_names
        print(f"Mark at {address}\nEach mark is saved at once. Press Ctrl-C to stop.", flush=True)
        if not arguments.no_browser:  # a browser in the terminal would block the server
            loop.run_in_executor(None, webbrowser.open, address)

    session, told = MarkingSession(arguments.folder, arguments.marker), []
    try:  # a sheet may have been edited, or the last session killed
        told = update_reports(arguments.folder)
    except (CourseError, OSError) as error:
        print(error, file=sys.stderr)
    for warning in told:
        print(warning, file=sys.stderr)
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(serve(session, arguments.port, announce, update_reports))
    for warning in update_reports(arguments.folder):
        if warning not in told:
            print(warning, file=sys.stderr)
    print(f"updated {arguments.folder / 'gradebook.csv'} and the files beside it")
    return 0


def join(arguments: Namespace) -> int:
    from course_lib.grading.manual import joining, mark_log
    from course_lib.grading.reports.writing import update_reports

    joined = joining.join(arguments.folder, arguments.copies, mark_log.user_name())
    warnings = joined.warnings + update_reports(arguments.folder)
    for copy, count in joined.taken.items():
        print(f"marks taken from {copy}: {count}")
    print(f"updated {arguments.folder / 'gradebook.csv'} and the files beside it")
    return tell(warnings)
