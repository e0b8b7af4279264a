"""Writes an exam's questions as Moodle XML, with a category for each question's draws."""

import base64
from html import escape
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from course_lib.exams.drawing import Exam
from course_lib.exams.markup import MARKDOWN, alt_text, as_png
from course_lib.exams.platforms import different_draws, markable_parts, prompt_for_typing
from course_lib.exams.problem import Choice, Number, Problem


def moodle_xml(exam: Exam) -> bytes:
    quiz = Element("quiz")
    for number, (question, versions) in enumerate(zip(exam.questions, exam.draws, strict=True), 1):
        if not markable_parts(versions[0]):
            continue
        # In a category's path, two slashes stand for a slash in a name.
        path = f"$course$/top/{exam.name.strip('/').replace('/', '//')}/{number:02} {question.name}"
        add_text(SubElement(quiz, "question", type="category"), "category", path)
        for index, problem in enumerate(different_draws(versions), 1):
            quiz.append(as_question(problem, f"{question.name}, draw {index}"))
    indent(quiz)
    return tostring(quiz, encoding="UTF-8", xml_declaration=True)


def add_text(parent: Element, tag: str, text: str, **attributes: str) -> Element:
    child = SubElement(parent, tag, attributes)
    SubElement(child, "text").text = text
    return child


def as_question(problem: Problem, name: str) -> Element:
    """Write one part as a numerical or multiple-choice question, and several as a cloze."""
    parts = markable_parts(problem)
    is_cloze, first = len(parts) > 1, parts[0]
    kind = "cloze" if is_cloze else "numerical" if isinstance(first, Number) else "multichoice"
    element = Element("question", type=kind)
    add_text(element, "name", name)

    html = MARKDOWN.render(str(problem.text))
    if problem.figure:
        html += f'<p><img src="@@PLUGINFILE@@/curves.png" alt="{escape(alt_text(problem.figure))}"'
        html += ' width="640"></p>'
    for part in parts:
        html += MARKDOWN.render(prompt_for_typing(part)) + (cloze_field(part) if is_cloze else "")
    text = add_text(element, "questiontext", html, format="html")
    if problem.figure:
        picture = SubElement(text, "file", name="curves.png", path="/", encoding="base64")
        picture.text = base64.b64encode(as_png(problem.figure)).decode()
    add_text(element, "generalfeedback", MARKDOWN.render(str(problem.solution)), format="html")
    if not is_cloze:
        SubElement(element, "defaultgrade").text = str(first.points)
        add_answers(element, first)
    return element


def cloze_field(part: Number | Choice) -> str:
    if isinstance(part, Number):
        return f"<p>{{{part.points}:NUMERICAL:={part.answer}:{part.tolerance:g}}}</p>"
    # The options stand outside the field, in which a formula's braces would need escaping.
    options = "".join(f"<li>{MARKDOWN.renderInline(option)}</li>" for option in part.options)
    letters = ["=" * (x == part.letter) + x for x in "ABCDEFGH"[: len(part.options)]]
    return f'<ol type="A">{options}</ol><p>{{{part.points}:MULTICHOICE:{"~".join(letters)}}}</p>'


def add_answers(element: Element, part: Number | Choice) -> None:
    if isinstance(part, Number):
        answer = add_text(element, "answer", part.answer, fraction="100")
        SubElement(answer, "tolerance").text = f"{part.tolerance:g}"
        return
    SubElement(element, "single").text = "true"
    SubElement(element, "shuffleanswers").text = "true"
    for option in part.options:
        fraction = "100" if option == part.answer else "0"
        add_text(element, "answer", MARKDOWN.renderInline(option), fraction=fraction, format="html")
