"""Questions that are answered by a value: a multiple choice, or a number.

The visible check tests only the form, since otherwise a student could try every option.
"""

from collections.abc import Mapping
from typing import Any

from course_lib.errors import CourseError
from course_lib.grading.questions.question import Mistake, Question


# The source of these three travels in the hand-out, so each must stand alone.
def value_probe(answer: object) -> object:
    if answer is None or answer is ...:
        raise NotImplementedError
    return sorted(answer) if isinstance(answer, set | frozenset) else answer


def choice_verdict(output: object, _options: str, _right: str | None) -> str | None:
    text = "".join(map(str, output)) if isinstance(output, list) else str(output)
    letters = "".join(sorted({letter for letter in text.lower() if letter.isalnum()}))
    if not letters or not set(letters) <= set(_options):
        return f"the answer must be a string with letters from {', '.join(_options)}"
    return None if _right in (None, letters) else f"the choice {', '.join(letters)} is not right"


def number_verdict(output: float, _known: list[float], _tolerance: float) -> str | None:
    try:
        value = float(output)
    except (TypeError, ValueError, RuntimeError):
        return "the answer must be one number"
    near = [known for known in _known if abs(value - known) <= _tolerance]
    if not _known or near[:1] == _known[:1]:
        return None
    return f"about {near[0]:g} is not right" if near else f"{value:g} is not right"


def asked(
    name: str, points: float, right: Any, wrong: Mapping[Any, str], **judging: Any
) -> Question:
    mistakes = [Mistake(value, hint) for value, hint in wrong.items()]
    return Question(
        name=name, points=points, reference=right, mistakes=mistakes, probe=value_probe, **judging
    )


def choice(
    name: str,
    *,
    right: str,
    wrong: Mapping[str, str],
    options: str = "",
    points: float = 1,
    concealed: bool = True,
) -> Question:
    """Make a multiple-choice question, answered by setting `name` to one letter or several.

    `wrong` has a hint for each wrong choice.

    `options` are all the letters on offer: by default, from a to the last that is named here.
    """
    right, named = "".join(sorted(right.lower())), "".join([right, *wrong, options]).lower()
    if not (right and named.isascii() and named.isalpha()):
        raise CourseError(f'The choices of {name} must be letters: write them like right="b".')
    letters = options.lower() or "".join(map(chr, range(ord("a"), ord(max(named)) + 1)))

    def cases(rng: Any, hidden: bool) -> list[Any]:
        return [("", {"_options": letters, "_right": right if hidden or not concealed else None})]

    return asked(
        name, points, right, wrong, cases=cases, verdict=choice_verdict, concealed=concealed
    )


def number(
    name: str,
    *,
    right: float,
    within: float = 1e-6,
    wrong: Mapping[float, str] | None = None,
    points: float = 1,
    concealed: bool = True,
) -> Question:
    """Make a question that is answered by setting `name` to `right`, give or take `within`."""
    known = [right, *(wrong or {})]

    def cases(rng: Any, hidden: bool) -> list[Any]:
        return [("", {"_known": known if hidden or not concealed else [], "_tolerance": within})]

    return asked(
        name, points, right, wrong or {}, cases=cases, verdict=number_verdict, concealed=concealed
    )
