"""Chooses an exam's questions, and draws their numbers from the secret and the exam's name."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from course_lib.errors import CourseError
from course_lib.exams.bank import describe_error
from course_lib.exams.problem import Choice, Problem, Question

TRIALS = 200  # draws from which the distinct answers are counted
FEW_ANSWERS = 10  # a student can learn fewer than this by heart


def draw(question: Question, seed: str) -> Problem:
    rng = Random(f"{question.name}\0{seed}")
    try:
        problem = question.make(rng)
        if not isinstance(problem, Problem):
            raise TypeError(f"{question.name} must return a Problem")
    except Exception as error:
        where = describe_error(error, question.make.__code__.co_filename)
        raise CourseError(f"{where}: correct the question {question.name}.") from error
    for part in problem.parts:
        if isinstance(part, Choice):
            rng.shuffle(part.options)
    return problem


def distinct_answers(question: Question) -> int:
    return len({draw(question, f"trial {trial}").answers for trial in range(TRIALS)})


def draw_versions(question: Question, seed: str, count: int) -> list[Problem]:
    """Draw a question `count` times, with different answers as far as it has them."""
    versions: list[Problem] = []
    for version in range(count):
        candidates = (draw(question, f"{seed}\0{version}\0{attempt}") for attempt in range(50))
        used = {problem.answers for problem in versions}
        new = next((problem for problem in candidates if problem.answers not in used), None)
        versions.append(new or draw(question, f"{seed}\0{version}"))
    if len({tuple((type(part), part.points) for part in p.parts) for p in versions}) > 1:
        raise CourseError(
            f"The draws of {question.name} differ in their parts or points: give each the same."
        )
    return versions


def choose_questions(candidates: Sequence[Question], minutes: int, seed: str) -> list[Question]:
    """Take questions from each lecture in turn, while they fit into the time."""
    rng = Random(seed)
    shuffled = rng.sample(list(candidates), len(candidates))
    lectures = list(dict.fromkeys(question.lecture for question in shuffled))
    piles = [[q for q in shuffled if q.lecture == lecture] for lecture in lectures]
    chosen = []
    for question in (q for turn in zip_longest(*piles) for q in turn if q is not None):
        if question.minutes <= minutes:
            chosen.append(question)
            minutes -= question.minutes
    return sorted(chosen, key=lambda question: question.lecture)


@dataclass(frozen=True)
class Exam:
    name: str
    minutes: int
    questions: Sequence[Question]
    draws: Sequence[Sequence[Problem]]  # for each question, one for each version

    @property
    def points(self) -> int:
        return sum(versions[0].points for versions in self.draws)
