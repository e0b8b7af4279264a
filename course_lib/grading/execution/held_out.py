"""Signs that an answer looked up the held-out examples on which it is scored."""

import ast
from collections.abc import Iterator

from course_lib.grading.intake.dependencies import Statement
from course_lib.grading.questions.key import Key
from course_lib.grading.result import Mark

SMALLEST_LEAD = 0.05  # of the scale: near a perfect score, chance alone closes half of the gap


def plausible_limit(key: Key, reference: float) -> float | None:
    """Return the best measure that needs no review: half-way from the reference's to perfect."""
    if key.too_good is not None:
        return key.too_good
    if is_a_loss(key):
        return reference / 2 if reference > 0 else None
    perfect = next((top for top in (1, 100) if reference <= top), None)
    return perfect and reference + max((perfect - reference) / 2, SMALLEST_LEAD * perfect)


def is_a_loss(key: Key) -> bool:
    return key.bands[-1][0] < key.bands[0][0]


def results_too_good(key: Key, mark: Mark) -> Iterator[str]:
    references = {
        situation: outcome["measure"]
        for situation, outcome in zip(key.situations, key.expected, strict=True)
        if "measure" in outcome
    }
    for situation in filter(references.__contains__, mark.measures):
        measure, reference = mark.measures[situation], references[situation]
        limit = plausible_limit(key, reference)
        if limit is not None and (measure < limit if is_a_loss(key) else measure > limit):
            yield f"Its result, {measure:.3g}, is far better than the reference's {reference:.3g}."


def names_in(statement: Statement) -> Iterator[str]:
    """Yield each function that a statement calls or imports, and each of its strings."""
    for node in ast.walk(statement.node):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) | ast.Constant(str(name)):
                yield name.rpartition("/")[2]
            case ast.alias(name, str()):  # it is called under another name
                yield name


def signs_of_a_lookup(key: Key, mark: Mark, needed: list[Statement]) -> Iterator[str]:
    """Say why an answer that earned points may have seen the held-out examples."""
    if not mark.score:
        return
    yield from results_too_good(key, mark)
    if key.off_limits:
        used = {name for statement in needed for name in names_in(statement)}
        for name in filter(used.__contains__, key.off_limits):
            yield f"It depends on `{name}`, which has the held-out examples."
