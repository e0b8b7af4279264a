"""The checks of lecture 07's exercises."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import mistakes, normal
from course_lib.layers import FeedForward, attention
from course_lib.lecture.exercises.modules import module_question
from course_lib.models import Config, LanguageModel


def keep(logits: Tensor, k: int, filler: float = -math.inf, largest: bool = True) -> Tensor:
    best = logits.topk(k, largest=largest)
    return torch.full_like(logits, filler).scatter(-1, best.indices, best.values)


def next_token_loss(model: Any, ids: Tensor, bug: str = "") -> Tensor:
    targets = ids[:, :-1] if bug == "no shift" else ids[:, 1:]
    reduction = "sum" if bug == "sum" else "mean"
    return F.cross_entropy(model(ids[:, :-1]).mT, targets, reduction=reduction)


def with_bigram_model(answer: Any, table: Any, ids: Any) -> Any:
    return answer(torch.nn.Embedding.from_pretrained(table), ids)


def greedy_until(model: Any, ids: Tensor, end: int, limit: int, bug: str = "") -> Tensor:
    for _ in range(limit):
        token = model(ids)[:, 0 if bug == "first" else -1].argmax(dim=-1, keepdim=True)
        if token.item() == end and bug != "goes on":
            return ids if bug == "drops the end" else torch.cat([ids, token], dim=1)
        ids = torch.cat([ids, token], dim=1)
    return ids


def with_counting_model(answer: Any, ids: Any, end: int, limit: int) -> Any:
    return answer(torch.nn.Embedding.from_pretrained(torch.eye(10).roll(1, 1)), ids, end, limit)


class SquaredReLU(FeedForward):
    def __init__(self, width: int, bug: str = "") -> None:
        super().__init__(width, 4 * width)
        self.bug = bug

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.up(x) if self.bug == "square first" else self.up(x).relu()
        return self.down(hidden if self.bug == "no square" else hidden.square())


def cached_step(
    x: Tensor, keys: Tensor, values: Tensor, *matrices: Tensor, bug: str = ""
) -> tuple[Tensor, ...]:
    query, key, value = (x[None] @ matrix for matrix in matrices)
    keys, values = torch.cat([keys, key]), torch.cat([values, value])
    seen = slice(-1) if bug == "not itself" else slice(None)
    output, _ = attention(query, keys[seen], values[seen], scale=1.0 if bug == "unscaled" else None)
    return output[0], keys, values


def gpt(
    vocab_size: int, length: int, width: int, heads: int, layers: int, bug: str = ""
) -> nn.Module:
    config = Config(
        vocab_size=vocab_size,
        max_length=length,
        width=width,
        heads=heads,
        layers=layers,
        position="learned",
        tie_embeddings=bug != "untied",
    )
    model = LanguageModel(config)
    if bug == "no final norm":
        model.stack.final_norm = nn.Identity()
    model.stack.config = replace(model.stack.config, causal=bug != "no mask")
    return model


def gpt_properties(answer: Any, ids: Any) -> Any:
    model = answer(11, 8, 16, 4, 2).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    logits = model(ids)
    changes = (logits[1:] - logits[0]).abs().amax(dim=-1) > 1e-4
    return {
        "the shape of the logits": list(logits.shape),
        "the number of parameters": sum(parameter.numel() for parameter in model.parameters()),
        "whether a later token changes an earlier prediction": bool(changes[0, :-1].any()),
        "whether the first token changes the last prediction": bool(changes[1, -1]),
        "whether a repeated token's position matters": not torch.allclose(
            logits[0, 0], logits[0, 1], atol=1e-4
        ),
    }


QUESTIONS = [
    Question(
        name="next_token_loss",
        cases=lambda rng, _: [
            (
                "two texts",
                {"table": normal(rng, 7, 7), "ids": torch.randint(7, (2, 6), generator=rng)},
            )
        ],
        reference=next_token_loss,
        probe=with_bigram_model,
        mistakes=mistakes(
            next_token_loss,
            {
                "no shift": "Each position is asked for its own token. The target is the next one.",
                "sum": "Average over the positions, which is `F.cross_entropy`'s default.",
            },
        ),
    ),
    Question(
        name="keep_top_k",
        cases=lambda rng, _: [("three rows", {"logits": normal(rng, 3, 6), "k": 2})],
        reference=keep,
        mistakes=[
            Mistake(lambda x, k: keep(x, k, 0.0), "A logit of 0 still has a probability."),
            Mistake(lambda x, k: keep(x, k - 1), "The k-th largest should stay too."),
            Mistake(lambda x, k: keep(x, k, largest=False), "You keep the smallest."),
        ],
    ),
    Question(
        name="greedy_until",
        cases=lambda rng, _: [
            ("an end token after 3 steps", {"ids": torch.tensor([[1, 2]]), "end": 5, "limit": 6}),
            ("no end token in time", {"ids": torch.tensor([[1, 2]]), "end": 9, "limit": 4}),
        ],
        reference=greedy_until,
        probe=with_counting_model,
        mistakes=mistakes(
            greedy_until,
            {
                "first": "Only the logits of the last position predict a new token.",
                "goes on": "The loop does not stop at the end token.",
                "drops the end": "Keep the end token in the result.",
            },
        ),
    ),
    module_question(
        "SquaredReLU",
        SquaredReLU,
        [4],
        lambda rng: [normal(rng, 2, 3, 4)],
        {
            "no square": "That is the plain ReLU. Square its result.",
            "square first": "Apply the ReLU before the square, or it has nothing left to remove.",
        },
    ),
    Question(
        name="cached_step",
        cases=lambda rng, _: [
            (
                "3 cached tokens",
                {"x": normal(rng, 6), "keys": normal(rng, 3, 4), "values": normal(rng, 3, 4)}
                | {name: normal(rng, 6, 4) / 2 for name in "QKV"},
            )
        ],
        reference=cached_step,
        mistakes=mistakes(
            cached_step,
            {
                "not itself": "The new token should also attend to its own key.",
                "unscaled": "The scores are not divided by the square root of the head's width.",
            },
        ),
    ),
    Question(
        name="cache_bytes",
        cases=lambda rng, _: [
            ("GPT-2's sizes", {"layers": 12, "kv_heads": 12, "head_width": 64, "length": 1024})
        ],
        reference=lambda *sizes: 8 * math.prod(sizes),
        mistakes=[
            Mistake(lambda *sizes: 4 * math.prod(sizes), "Both keys and values are kept."),
            Mistake(lambda *sizes: 12 * math.prod(sizes), "Old queries are never needed again."),
            Mistake(lambda *sizes: 2 * math.prod(sizes), "That counts numbers, not bytes."),
        ],
    ),
    Question(
        name="MyGPT",
        cases=lambda rng, _: [
            ("", {"ids": torch.tensor([[1, 1, 2, 3], [1, 1, 2, 9], [9, 1, 2, 3]])})
        ],
        reference=gpt,
        probe=gpt_properties,
        mistakes=mistakes(
            gpt,
            {
                "untied": "Your LM head has a matrix of its own. Use the token embeddings.",
                "no final norm": "You are one LayerNorm short. Is there one after the last block?",
                "no mask": "The future leaks: the attention needs a causal mask.",
            },
        ),
    ),
]
