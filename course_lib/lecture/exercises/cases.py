"""Drawing the cases of an exercise."""

from collections.abc import Callable, Iterator, Mapping

import torch

from course_lib.grading.authoring import Cases, normal, sizes
from course_lib.grading.questions.question import Case

Draw = Callable[[torch.Generator], Case]


def drawn(draws: Draw | Mapping[str, Draw], times: int = 3) -> Cases:
    """Draw a case several times, so that no size or constant passes by luck.

    A mapping has a way to draw the case for each situation.
    """
    by_situation = draws if isinstance(draws, Mapping) else {"": draws}

    def cases(rng: torch.Generator, hidden: bool) -> Iterator[tuple[str, Case]]:
        for situation, draw in by_situation.items():
            for _ in range(times):
                yield situation, draw(rng)

    return cases


def normal_tensors(rng: torch.Generator, **shapes: str) -> Case:
    """Draw tensors whose shapes are written with a letter for each size: `x="blw", gain="w"`.

    Different letters get different sizes, of 3 or more.
    """
    letters = dict.fromkeys("".join(shapes.values()))
    size_of = dict(zip(letters, sizes(rng, len(letters), 3, len(letters) + 5), strict=True))
    return {name: normal(rng, *(size_of[each] for each in shape)) for name, shape in shapes.items()}
