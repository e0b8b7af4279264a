"""All that grading needs from a notebook. No later stage looks at the notebook itself."""

from dataclasses import dataclass, field

from nbformat import NotebookNode

from course_lib.grading.intake.answers import Program, find_program
from course_lib.grading.intake.written import written_answer
from course_lib.grading.questions.homework import Homework


@dataclass
class Work:
    program: Program
    written: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the student too
    flags: list[str] = field(default_factory=list)  # why a person should look


def read_work(notebook: NotebookNode, homework: Homework, handout: NotebookNode) -> Work:
    work = Work(find_program(notebook, [question.name for question in homework.questions], handout))
    for name in homework.written():
        text, moved = written_answer(notebook, name, handout)
        work.written[name] = text or ""
        if moved:
            work.notes.append(f"The written answer {name} was found outside its own cell.")
        if text is None:
            work.flags.append(
                f"No text was found for {name}, but the notebook was changed there: look."
            )
    return work
