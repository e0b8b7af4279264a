"""The checks of lecture 01's exercises."""

import torch
from torch import Tensor, nn

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal
from course_lib.layers import attention, causal_mask
from course_lib.lecture.exercises.modules import module_question


def self_attention(x: Tensor, W_Q: Tensor, W_K: Tensor, W_V: Tensor, bug: str = "") -> Tensor:
    scores = (x @ W_Q) @ (x @ W_K).mT
    divisor = {"unscaled": 1, "model width": x.shape[-1]}.get(bug, W_Q.shape[-1]) ** 0.5
    scores = scores.mT if bug == "swapped" else scores
    return (scores / divisor).softmax(-2 if bug == "columns" else -1) @ (x @ W_V)


class Projections(nn.Module):
    def __init__(self, width: int, heads: int, bug: str = "") -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.heads, self.bug = heads, bug

    def split(self, x: Tensor) -> list[Tensor]:
        projected = [layer(x) for layer in (self.query, self.key, self.value)]
        if self.bug == "view":
            return [part.view(len(x), self.heads, x.shape[1], -1) for part in projected]
        return [part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in projected]

    def merge(self, z: Tensor) -> Tensor:
        z = (
            z.reshape(len(z), z.shape[2], -1)
            if self.bug == "reshape"
            else z.transpose(1, 2).flatten(2)
        )
        return z if self.bug == "no output" else self.output(z)


class CausalAttention(Projections):
    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        past = causal_mask(x.shape[1]) | (self.bug == "not causal")
        real = padding[:, None, None, :] | (self.bug == "no padding")
        scale = x.shape[-1] ** -0.5 if self.bug == "model width" else None
        query, key, value = self.split(x)
        return self.merge(attention(query, key, value, past & real, scale=scale)[0])


class HardAttention(Projections):
    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = self.split(x)
        scores = (query @ key.mT).where(mask | (self.bug == "no mask"), -torch.inf)
        weights = (scores == scores.amax(-2 if self.bug == "columns" else -1, True)).float()
        return self.merge(weights @ value), weights


HEAD_MISTAKES = {
    "view": "`view` alone mixes up the tokens. Split the width first, and then transpose.",
    "reshape": "Move the heads behind the length with `transpose` before you flatten them.",
    "no output": "The concatenated heads still have to pass the output projection.",
}


QUESTIONS = [
    Question(
        name="self_attention",
        cases=lambda rng, _: [
            ("5 tokens", {"x": normal(rng, 2, 5, 6)} | {w: normal(rng, 6, 3) / 2 for w in "QKV"})
        ],
        reference=self_attention,
        mistakes=mistakes(
            self_attention,
            {
                "unscaled": "The scores are not divided by the square root of the head's width.",
                "model width": "Scale by the width of a query, and not by the width of `x`.",
                "columns": "The softmax runs over the keys, so that each row sums to 1.",
                "swapped": "Queries and keys are swapped. A row of scores belongs to one query.",
            },
        ),
    ),
    Question(
        name="padding_from_lengths",
        cases=lambda rng, _: [
            ("lengths 2, 5 and 0", {"lengths": torch.tensor([2, 5, 0]), "longest": 6})
        ],
        reference=lambda lengths, n: torch.arange(n) < lengths[:, None],
        mistakes=[
            Mistake(
                lambda lengths, n: torch.arange(n) >= lengths[:, None],
                "True should mark the real tokens.",
            ),
            Mistake(
                lambda lengths, n: torch.arange(n) <= lengths[:, None],
                "Positions count from 0, so a length of 2 covers positions 0 and 1.",
            ),
        ],
    ),
    module_question(
        "CausalAttention",
        CausalAttention,
        [8, 2],
        lambda rng: [normal(rng, 2, 5, 8), torch.arange(5) < torch.tensor([[5], [3]])],
        {
            "not causal": "Tokens can still attend to later tokens.",
            "no padding": "Padded keys still get weight.",
            "model width": "Scale by the width of one head, and not of the whole layer.",
        }
        | HEAD_MISTAKES,
    ),
    module_question(
        "HardAttention",
        HardAttention,
        [8, 2],
        lambda rng: [normal(rng, 2, 5, 8), torch.arange(5) < 4],
        {
            "columns": "Each query chooses a key, so take the maximum along the last dimension.",
            "no mask": "A masked key can still be chosen.",
        }
        | HEAD_MISTAKES,
    ),
    Question(
        name="effective_tokens",
        cases=lambda rng, _: [
            ("positive weights", {"weights": torch.randn(2, 3, 5, generator=rng).softmax(-1)}),
            ("weights of exactly 0", {"weights": torch.tensor([[1.0, 0, 0], [0.5, 0.5, 0]])}),
        ],
        reference=lambda w: torch.special.entr(w).sum(-1).exp(),
        mistakes=[
            Mistake(
                lambda w: (-(w * w.log()).sum(-1)).exp(), "0 times log(0) is NaN: treat it as 0."
            ),
            Mistake(
                lambda w: torch.special.entr(w).sum(-1), "That is the entropy. One step is left."
            ),
            Mistake(lambda w: torch.xlogy(w, w).sum(-1).exp(), "A minus sign is missing."),
        ],
    ),
]
