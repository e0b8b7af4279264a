"""The checks of lecture 05's exercises."""

import math

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import normal, padding_mask, sizes
from course_lib.layers import FeedForward, Mask, MultiHeadAttention
from course_lib.lecture.exercises.cases import drawn, normal_tensors
from course_lib.lecture.exercises.modules import module_question


def highest(x: Tensor, padding: Tensor, filler: float = -math.inf) -> Tensor:
    return torch.where(padding[..., None], x, filler).amax(dim=1)


class Sublayers(nn.Module):
    def __init__(self, width: int, heads: int, bug: str = "") -> None:
        super().__init__()
        self.attention, self.attention_norm = MultiHeadAttention(width, heads), nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, 4 * width, activation="gelu")
        self.feed_forward_norm, self.bug = nn.LayerNorm(width), bug

    def attend(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.attention(x, mask=Mask(pairs=None if self.bug == "no mask" else mask))[0]


class PostNormBlock(Sublayers):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        if self.bug == "branch":
            x = x + self.attention_norm(self.attend(x, mask))
            return x + self.feed_forward_norm(self.feed_forward(x))
        if self.bug == "pre-norm":
            x = x + self.attend(self.attention_norm(x), mask)
            return x + self.feed_forward(self.feed_forward_norm(x))
        if self.bug == "no residual":
            return self.feed_forward_norm(
                self.feed_forward(self.attention_norm(self.attend(x, mask)))
            )
        y = self.attention_norm(x + self.attend(x, mask))
        return self.feed_forward_norm((x if self.bug == "old x" else y) + self.feed_forward(y))


class NoGELU(Sublayers):
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = x + self.attend(self.attention_norm(x), mask)
        hidden = self.feed_forward.up(x if self.bug == "no norm" else self.feed_forward_norm(x))
        return x + self.feed_forward.down(hidden)


def padded_tokens(rng: torch.Generator) -> dict[str, Tensor]:
    x = normal_tensors(rng, x="blw")["x"]
    return {"x": x - 1, "padding": padding_mask(rng, *x.shape[:2])}


def padded_batch(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    heads, head_width = sizes(rng, 2, 2, 4)
    batch, length = sizes(rng, 2, 3, 6)
    x, padding = normal(rng, batch, length, heads * head_width), padding_mask(rng, batch, length)
    return [heads * head_width, heads], {"x": x, "mask": padding[:, None, None]}


NO_MASK = {"no mask": "The mask never reaches the attention layer."}


QUESTIONS = [
    module_question(
        "PostNormBlock",
        PostNormBlock,
        padded_batch,
        NO_MASK
        | {
            "branch": "The norm takes the sum, and not the branch alone.",
            "pre-norm": "That is pre-norm. Here each norm comes after its addition.",
            "no residual": "Each sublayer's output is added to its input: the residual connection.",
            "old x": "The second residual connection starts from the first sublayer's result.",
        },
    ),
    Question(
        name="feed_forward_share",
        cases=lambda rng, _: [
            ("the usual sizes", {"width": 16, "ff_width": 64}),
            ("a narrow layer", {"width": 10, "ff_width": 7}),
        ],
        reference=lambda d, f: (2 * d * f + d + f) / (2 * d * f + f + 4 * d * d + 9 * d),
        mistakes=[
            Mistake(lambda d, f: f / (f + 2 * d), "Count the biases and the norms too."),
            Mistake(
                lambda d, f: (2 * d * f + d + f) / (2 * d * f + f + 4 * d * d + 5 * d),
                "The two LayerNorms have a gain and a shift each.",
            ),
        ],
    ),
    Question(
        name="max_pool",
        cases=drawn({"a padded batch": padded_tokens}),
        reference=highest,
        mistakes=[
            Mistake(lambda x, padding: x.amax(1), "Padded positions can still win."),
            Mistake(lambda x, padding: highest(x, ~padding), "`padding` is True at real tokens."),
            Mistake(
                lambda x, padding: highest(x, padding, 0.0), "A zero beats every negative number."
            ),
        ],
        accepted={"masked_fill_": "The text does not ask to leave `x` as it is."},
    ),
    module_question(
        "NoGELU",
        NoGELU,
        padded_batch,
        NO_MASK
        | {
            "no norm": "The feed-forward layer still reads the normalised stream.",
        },
    ),
]
