"""An audit from start to end: check the solution, make its mutants, and grade them."""

import io
import os
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from course_lib.errors import CourseError
from course_lib.grading.audit.mutants import Mutant, mutants_of
from course_lib.grading.audit.observing import HOOK, Observations, instrumented
from course_lib.grading.audit.subject import Subject, compiled
from course_lib.grading.audit.workers import Fate, Job, fates
from course_lib.grading.questions.config import working_in

# A mutant counts as hanging after this much CPU time, plus this multiple of the solution's own.
SPARE_SECONDS, SLOWDOWN = 2, 5


@dataclass(frozen=True)
class Audit:
    subject: Subject
    fates: list[tuple[Mutant, Fate]]

    def with_full_marks(self) -> list[Mutant]:
        return [mutant for mutant, fate in self.fates if fate is Fate.SURVIVED]

    def survivors(self) -> list[Mutant]:
        """Return the mutants that keep full marks, and that the author has not accepted."""
        return [mutant for mutant in self.with_full_marks() if not mutant.acceptance()]

    def accepted(self) -> list[tuple[Mutant, str]]:
        pairs = [(mutant, mutant.acceptance()) for mutant in self.with_full_marks()]
        return [(mutant, entry[1]) for mutant, entry in pairs if entry]

    def unused_acceptances(self) -> list[str]:
        """Return the entries of `accepted` that fit no mutant with full marks."""
        used = {
            (name, entry[0])
            for mutant in self.with_full_marks()
            if (entry := mutant.acceptance())
            for name in mutant.snippet.question.split(", ")
        }
        return [
            f"{snippet.question}: {piece}"
            for snippet in self.subject.snippets
            for piece in snippet.accepted
            if not snippet.is_helper and (snippet.question, piece) not in used
        ]


def audit(
    load: Callable[[], Subject],
    processes: int = 1,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Audit:
    """Grade every mutant of a solution. `load` must be picklable, for systems without fork."""
    subject = load()
    if not subject.snippets:
        raise CourseError(f"{subject.name} has no solution that can be audited: add a question.")
    with students_folder(subject):
        with redirect_stdout(io.StringIO()):
            subject.prepare()
            indices = range(len(subject.snippets))
            limits = [SPARE_SECONDS + SLOWDOWN * solution_seconds(subject, i) for i in indices]
            mutants = [mutant for index in indices for mutant in observed_mutants(subject, index)]
        # If the unchanged solution failed in a worker, every mutant would seem to be caught.
        controls = [Job(index, subject.snippets[index].source, limits[index]) for index in indices]
        jobs = [Job(mutant.index, mutant.source, limits[mutant.index]) for mutant in mutants]
        found: dict[int, Fate] = {}
        for number, fate in fates(jobs + controls, subject, load, processes):
            found[number] = fate
            on_progress(min(len(found), len(jobs)), len(jobs))
    for index, snippet in enumerate(subject.snippets):
        if found[len(jobs) + index] is not Fate.SURVIVED:
            raise CourseError(
                f"The solution to {snippet.question} passed once and then failed, so the audit"
                " cannot be trusted: make it independent of chance and of earlier runs."
            )
    return Audit(subject, [(mutant, found[number]) for number, mutant in enumerate(mutants)])


def solution_seconds(subject: Subject, index: int) -> float:
    """Return the CPU time that grading a snippet takes. Raise an error if it loses marks."""
    snippet, started = subject.snippets[index], time.process_time()
    try:
        fault = subject.fault(index, compiled(snippet.source))
    except Exception as error:
        fault = f"it raised {type(error).__name__}: {error}"
    if fault:
        raise CourseError(
            f"In {subject.name}, the solution to {snippet.question} does not score full marks"
            f" ({fault.lstrip(': ')}): correct it before the audit."
        )
    return time.process_time() - started


def observed_mutants(subject: Subject, index: int) -> list[Mutant]:
    snippet, seen = subject.snippets[index], Observations()
    subject.run_visible(index, instrumented(snippet.source), {HOOK: seen.record})
    return mutants_of(index, snippet, seen)


@contextmanager
def students_folder(subject: Subject) -> Iterator[None]:
    """Work as a student's kernel does: on one thread, beside copies of the homework's files."""
    threads = torch.get_num_threads()
    os.environ.setdefault("MPLBACKEND", "agg")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, path in subject.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, Path(folder, name))
        torch.set_num_threads(1)
        sys.path.append(folder)
        try:
            with working_in(Path(folder)):
                yield
        finally:
            torch.set_num_threads(threads)
            with suppress(ValueError):
                sys.path.remove(folder)
