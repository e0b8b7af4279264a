"""The checks of lecture 08's exercises."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, padding_mask, sizes
from course_lib.layers import attention
from course_lib.lecture.exercises.cases import drawn, normal_tensors


def shift_right(target: Tensor, start: int, places: int = 1) -> Tensor:
    return target.roll(places, 1).index_fill(1, torch.tensor(0), start)


def cross_attend(
    x: Tensor, memory: Tensor, padding: Tensor, *matrices: Tensor, bug: str = ""
) -> Tensor:
    W_Q, W_K, W_V = matrices
    mask = {"no mask": None, "inverted": ~padding[:, None]}.get(bug, padding[:, None])
    scale = 1.0 if bug == "unscaled" else None
    query, key, value = x @ W_Q, memory @ W_K, memory @ W_V
    if bug == "multiplies":
        return (query @ key.mT / key.shape[-1] ** 0.5 * mask).softmax(-1) @ value
    return attention(query, key, value, mask, scale=scale)[0]


def one_vector(memory: Tensor, mask: Tensor, bug: str = "") -> tuple[Tensor, Tensor]:
    real = mask[:, 0].mT | (bug == "padding")
    total = (memory * real).sum(dim=1, keepdim=True)
    count = memory.shape[1] if bug == "divisor" else real.sum(dim=1, keepdim=True)
    return total / count, mask[..., :1]


def target_and_source(rng: torch.Generator) -> dict[str, Tensor]:
    tensors = normal_tensors(rng, x="btw", memory="bsw", W_Q="ww", W_K="ww", W_V="ww")
    x, memory = tensors.pop("x") / 2, tensors.pop("memory") / 2
    return {"x": x, "memory": memory, "padding": padding_mask(rng, *memory.shape[:2])} | tensors


def padded_memory(rng: torch.Generator) -> dict[str, Tensor]:
    memory = normal_tensors(rng, memory="bsw")["memory"]
    padding = padding_mask(rng, *memory.shape[:2]).sort(descending=True).values  # on the right
    return {"memory": memory, "mask": padding[:, None, None]}


def some_targets(rng: torch.Generator) -> dict[str, Any]:
    return {
        "target": torch.randint(10, 99, sizes(rng, 2, 2, 7), generator=rng),
        "start": integer(rng, 1, 9),
    }


QUESTIONS = [
    Question(
        name="cross_attend",
        cases=drawn({"a padded source": target_and_source}),
        reference=cross_attend,
        mistakes=mistakes(
            cross_attend,
            {
                "no mask": "The source's padding still gets weight.",
                "unscaled": "The scores are not divided by the square root of the width.",
                "inverted": "`padding` is True at the real tokens, and you hide those.",
                "multiplies": (
                    "A score of 0 still gets weight. Set the hidden scores to minus infinity."
                ),
            },
        ),
        accepted={"W_Q.shape[0]": "The matrices are square."},
    ),
    Question(
        name="decoder_input",
        cases=drawn(some_targets),
        reference=shift_right,
        mistakes=[
            Mistake(
                lambda t, start: shift_right(t, start, 0),
                "You replace the first token. The others must move right.",
            ),
            Mistake(
                lambda t, start: F.pad(t, (1, 0), value=start),
                "The last column is never read: drop it.",
            ),
        ],
    ),
    Question(
        name="one_vector",
        cases=drawn({"a padded batch": padded_memory}),
        reference=one_vector,
        mistakes=mistakes(
            one_vector,
            {
                "padding": "The mean includes the padding.",
                "divisor": "Divide by each sentence's own number of real tokens.",
            },
        ),
    ),
    Question(
        name="brevity_penalty",
        cases=lambda rng, _: [
            ("a short translation", {"length": 8, "reference_length": 10}),
            ("a long one", {"length": 12, "reference_length": 10}),
            ("a much shorter one", {"length": 5, "reference_length": 17}),
        ],
        reference=lambda c, r: min(1.0, math.exp(1 - r / c)),
        mistakes=[
            Mistake(lambda c, r: math.exp(1 - r / c), "A long translation gets no bonus."),
            Mistake(lambda c, r: min(1.0, math.exp(1 - c / r)), "The ratio is upside down."),
        ],
    ),
]
