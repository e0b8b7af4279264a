"""The checks of lecture 01's exercises."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, padding_mask, sizes
from course_lib.layers import causal_mask
from course_lib.lecture.exercises.cases import drawn, normal_tensors
from course_lib.lecture.exercises.modules import module_question


def self_attention(x: Tensor, W_Q: Tensor, W_K: Tensor, W_V: Tensor, bug: str = "") -> Tensor:
    scores = (x @ W_Q) @ (x @ W_K).mT
    width = W_Q.shape[-1]
    divisor = {"unscaled": 1, "model width": x.shape[-1], "no root": width**2}.get(bug, width)
    scores = (scores.mT if bug == "swapped" else scores) / divisor**0.5
    weights = scores if bug == "no softmax" else scores.softmax(-2 if bug == "columns" else -1)
    return weights @ (x @ W_V)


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


def embeddings_and_matrices(rng: torch.Generator) -> dict[str, Tensor]:
    tensors = normal_tensors(rng, x="blw", W_Q="wh", W_K="wh", W_V="wh")
    return {name: tensor / 1.5 for name, tensor in tensors.items()}


def lengths_case(rng: torch.Generator) -> dict[str, Any]:
    most = integer(rng, 5, 9)
    lengths = [*sizes(rng, integer(rng, 1, 3), 1, most), 0]
    return {"lengths": torch.tensor(lengths), "longest": most + 1}


def padded_batch(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    heads, head_width, batch = sizes(rng, 3, 2, 5)
    length = integer(rng, 6, 9)
    # Under a causal mask, padding matters only if a real token follows it.
    padding = F.pad(padding_mask(rng, batch, length - 2), (1, 1), value=True)
    padding[-1, -1] = False
    inputs = {"x": normal(rng, batch, length, heads * head_width) / 2, "padding": padding}
    return [heads * head_width, heads], inputs


def masked_batch(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    arguments, inputs = padded_batch(rng)
    mask = inputs["padding"][:, None, None] & causal_mask(inputs["x"].shape[1])
    return arguments, {"x": 4 * inputs["x"], "mask": mask}


class CausalAttention(Projections):
    def allowed(self, padding: Tensor) -> Tensor:
        past, real = causal_mask(padding.shape[1]), padding[:, None, None, :]
        return {
            "not causal": real,
            "no padding": past,
            "triu": past.T & real,
            "inverted": ~(past & real),
            "inverted past": ~past & real,
            "inverted padding": past & ~real,
        }.get(self.bug, past & real)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        query, key, value = self.split(x)
        width = {"model width": x.shape[-1], "unscaled": 1}.get(self.bug, query.shape[-1])
        scores, allowed = query @ key.mT / width**0.5, self.allowed(padding)
        if self.bug == "multiplies":
            weights = (scores * allowed).softmax(-1)
        elif self.bug == "after the softmax":
            weights = scores.softmax(-1) * allowed
        else:
            weights = scores.masked_fill(~allowed, -torch.inf).softmax(-1)
        return self.merge(weights @ value)


class HardAttention(Projections):
    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        query, key, value = self.split(x)
        scores = (query @ key.mT).where(mask | (self.bug == "no mask"), -torch.inf)
        weights = (scores == scores.amax(-2 if self.bug == "columns" else -1, True)).float()
        return self.merge(weights @ value), weights


INVERTED = "A mask is inverted. Hide the scores where it is False, as in `masked_fill(~mask, ...)`."


HEAD_MISTAKES = {
    "view": "`view` alone mixes up the tokens. Split the width first, and then transpose.",
    "reshape": "Move the heads behind the length with `transpose` before you flatten them.",
    "no output": "The concatenated heads still have to pass the output projection.",
}


QUESTIONS = [
    Question(
        name="self_attention",
        cases=drawn(embeddings_and_matrices),
        reference=self_attention,
        mistakes=mistakes(
            self_attention,
            {
                "unscaled": "The scores are not divided by the square root of the head's width.",
                "model width": "Scale by the width of a query, and not by the width of `x`.",
                "columns": "The softmax runs over the keys, so that each row sums to 1.",
                "swapped": "Queries and keys are swapped. A row of scores belongs to one query.",
                "no root": (
                    "Divide by the square root of the head's width, and not by the width itself."
                ),
                "no softmax": "The scores become weights only after a softmax over the keys.",
            },
        ),
    ),
    Question(
        name="padding_from_lengths",
        cases=drawn(lengths_case),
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
        padded_batch,
        {
            "not causal": "Tokens can still attend to later tokens.",
            "no padding": "Padded keys still get weight.",
            "model width": "Scale by the width of one head, and not of the whole layer.",
            "unscaled": "The scores are not divided by the square root of the head's width.",
            "multiplies": (
                "A score of 0 still gets weight, because exp(0) = 1. Set the hidden scores to"
                " minus infinity."
            ),
            "after the softmax": (
                "Mask before the softmax. Otherwise the hidden keys stay in its denominator."
            ),
            "triu": "Tokens see the future and not the past. The row is the query, so use `tril`.",
        }
        | dict.fromkeys(["inverted", "inverted past", "inverted padding"], INVERTED)
        | HEAD_MISTAKES,
    ),
    module_question(
        "HardAttention",
        HardAttention,
        masked_batch,
        {
            "columns": "Each query chooses a key, so take the maximum along the last dimension.",
            "no mask": "A masked key can still be chosen.",
        }
        | HEAD_MISTAKES,
        accepted=dict.fromkeys(
            ["query(x).detach()", "key(x).detach()"], "No gradient passes through an argmax."
        ),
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
