"""What the exports to Moodle and Canvas share: the parts that a platform can mark."""

from collections.abc import Sequence
from string import ascii_lowercase

from course_lib.exams.drawing import Exam
from course_lib.exams.problem import Choice, Number, Problem


def markable_parts(problem: Problem) -> list[Number | Choice]:
    return [part for part in problem.parts if isinstance(part, Number | Choice)]


def prompt_for_typing(part: Number | Choice) -> str:
    """Add what to type, because platforms read `1/2` and `0,5` wrongly."""
    if isinstance(part, Choice):
        return part.prompt
    if part.decimals:
        return f"{part.prompt} {part.form} Type a decimal point, as in 0.5."
    return f"{part.prompt} Type a whole number, with no commas or spaces."


def different_draws(versions: Sequence[Problem]) -> list[Problem]:
    return list({problem.wording: problem for problem in versions}.values())


def left_out(exam: Exam) -> list[str]:
    """Name the questions and parts that only a person can mark."""
    notes = []
    for question, (problem, *_) in zip(exam.questions, exam.draws, strict=True):
        kept = markable_parts(problem)
        letters = [ascii_lowercase[i] for i, part in enumerate(problem.parts) if part not in kept]
        if letters:
            what = f"part ({'), ('.join(letters)}) of {question.name}" if kept else question.name
            notes.append(f"Left out {what}, because a person must mark it.")
    return notes
