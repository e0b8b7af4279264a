"""The checks of lecture 07's exercises."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.grading import Mistake, Question
from course_lib.grading.authoring import integer, mistakes, normal, sizes
from course_lib.layers import FeedForward, attention
from course_lib.lecture.exercises.cases import drawn, normal_tensors
from course_lib.lecture.exercises.modules import module_question
from course_lib.models import Config, LanguageModel

ANY_INITIAL_WEIGHTS = "The text asks for the architecture, and leaves the initial weights free."


def keep(logits: Tensor, k: int, filler: float = -math.inf, largest: bool = True) -> Tensor:
    best = logits.topk(k, largest=largest)
    return torch.full_like(logits, filler).scatter(-1, best.indices, best.values)


def next_token_loss(model: Any, ids: Tensor, bug: str = "") -> Tensor:
    if bug == "twice":
        return F.cross_entropy(model(ids[:, :-2]).mT, ids[:, 2:])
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
        activation="relu" if bug == "relu" else "gelu_tanh",
        scale_embeddings=bug == "scaled embeddings",
        tie_embeddings=bug != "untied",
    )
    model = LanguageModel(config)
    if bug == "no final norm":
        model.stack.final_norm = nn.Identity()
    model.stack.config = replace(model.stack.config, causal=bug != "no mask")
    return model


class TorchsGPT(nn.Module):
    """A right answer with other names, another layout of its weights, and the exact GELU."""

    def __init__(self, vocab_size: int, length: int, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocab_size, width)
        self.places = nn.Parameter(torch.zeros(1, length, width))
        options: dict[str, Any] = {"activation": "gelu", "batch_first": True, "norm_first": True}
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, **options) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: Tensor) -> Tensor:
        length = ids.shape[1]
        x = self.table(ids) + self.places[:, :length]
        for layer in self.layers:
            x = layer(x, torch.ones(length, length, dtype=torch.bool).triu(1))
        return F.linear(self.norm(x), self.table.weight)


def texts_and_table(rng: torch.Generator) -> dict[str, Tensor]:
    batch, length, vocabulary = sizes(rng, 3, 3, 9)
    ids = torch.randint(vocabulary, (batch, length), generator=rng)
    return {"table": normal(rng, vocabulary, vocabulary), "ids": ids}


def counting_case(rng: torch.Generator, ends: bool) -> dict[str, Any]:
    prompt, steps = torch.arange(integer(rng, 2, 4))[None], integer(rng, 2, 4)
    limit = steps + integer(rng, 1, 3) if ends else steps - 1
    return {"ids": prompt, "end": int(prompt[0, -1]) + steps, "limit": limit}


def some_tokens(rng: torch.Generator) -> tuple[list[int], dict[str, Tensor]]:
    inputs = normal_tensors(rng, x="blw")
    return [inputs["x"].shape[-1]], inputs


def cache_and_token(rng: torch.Generator) -> dict[str, Tensor]:
    tensors = normal_tensors(rng, x="w", keys="ph", values="ph", W_Q="wh", W_K="wh", W_V="wh")
    return {name: tensor / 1.5 for name, tensor in tensors.items()}


def gpt_case(rng: torch.Generator) -> dict[str, Any]:
    vocab_size, length, heads, layers = sizes(rng, 2, 10, 15) + sizes(rng, 2, 2, 4)
    middle = [1] + [2] * integer(rng, 1, 5)
    ids = torch.tensor([[1, *middle, 3], [1, *middle, 9], [9, *middle, 3]] * integer(rng, 1, 3))
    return {"sizes": [vocab_size, length, heads * integer(rng, 5, 9), heads, layers], "ids": ids}


def gpt_properties(answer: Any, sizes: list[int], ids: Any) -> Any:
    from course_lib.grading.probing import gradients

    def with_random_weights(*sizes: int) -> Any:
        model = answer(*sizes).eval()
        torch.manual_seed(0)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
        return model

    def with_known_weights() -> Any:
        # Every matrix repeats one symmetric tile of a head's width. So the logits do not depend on
        # how the answer names, fuses, splits or transposes its matrices.
        model, size = answer(*sizes).eval(), width // heads
        noise = torch.randn(size, size, generator=torch.Generator().manual_seed(0))
        tile, vector = (noise + noise.T) / (heads * (2 * size) ** 0.5), 0.7 + 0.3 * noise[0]
        for parameter in model.parameters():
            values = parameter.detach().squeeze()
            places = [torch.arange(count) % size for count in values.shape[-2:]]
            values.copy_(vector[places[0]] if values.ndim == 1 else tile[places[0]][:, places[1]])
        return model

    vocab_size, length, width, heads, layers = sizes
    known = with_known_weights()
    known_logits, known_parameters = known(ids), dict(known.named_parameters())
    slopes = zip(
        gradients(known_logits, known_parameters).values(), known.parameters(), strict=True
    )
    model = with_random_weights(*sizes)
    one_head = with_random_weights(vocab_size, length, width, 1, layers)
    logits = model(ids)
    changes = (logits[1:] - logits[0]).abs().amax(dim=-1) > 1e-4
    # A bias of the keys moves all of a query's scores alike, so its gradient is zero.
    matrices = {name: each for name, each in model.named_parameters() if each.ndim > 1}
    return {
        "the shape of the logits": list(logits.shape),
        "the number of parameters": sum(parameter.numel() for parameter in model.parameters()),
        "whether a later token changes an earlier prediction": bool(changes[0, :-1].any()),
        "whether the first token changes the last prediction": bool(changes[1, -1]),
        "whether a repeated token's position matters": not torch.allclose(
            logits[0, 0], logits[0, 1], atol=1e-4
        ),
        "whether the number of heads matters": not torch.allclose(logits, one_head(ids), atol=1e-4),
        "whether every parameter trains": all(each.requires_grad for each in model.parameters()),
        "whether every matrix gets a gradient": all(
            gradient.any() for gradient in gradients(logits, matrices).values()
        ),
        "the logits with known weights": known_logits.detach(),
        "the gradient with known weights": sum((g * p.detach()).sum() for g, p in slopes),
    }


QUESTIONS = [
    Question(
        name="next_token_loss",
        cases=drawn(texts_and_table),
        reference=next_token_loss,
        probe=with_bigram_model,
        mistakes=mistakes(
            next_token_loss,
            {
                "no shift": "Each position is asked for its own token. The target is the next one.",
                "sum": "Average over the positions, which is `F.cross_entropy`'s default.",
                "twice": "You shift twice, so each position is asked for the token after the next.",
            },
        ),
    ),
    Question(
        name="keep_top_k",
        cases=drawn(
            lambda rng: {
                "logits": normal(rng, integer(rng, 2, 4), integer(rng, 7, 12)),
                "k": integer(rng, 2, 6),
            }
        ),
        reference=keep,
        mistakes=[
            Mistake(lambda x, k: keep(x, k, 0.0), "A logit of 0 still has a probability."),
            Mistake(lambda x, k: keep(x, k - 1), "The k-th largest should stay too."),
            Mistake(lambda x, k: keep(x, k, largest=False), "You keep the smallest."),
        ],
        accepted={"masked_fill_": "The text does not ask to leave `logits` as they are."},
    ),
    Question(
        name="greedy_until",
        cases=drawn(
            {
                "an end token before the limit": lambda rng: counting_case(rng, ends=True),
                "no end token in time": lambda rng: counting_case(rng, ends=False),
            }
        ),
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
        some_tokens,
        {
            "no square": "That is the plain ReLU. Square its result.",
            "square first": "Apply the ReLU before the square, or it has nothing left to remove.",
        },
    ),
    Question(
        name="cached_step",
        cases=drawn(cache_and_token),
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
            ("GPT-2's sizes", {"layers": 12, "kv_heads": 12, "head_width": 64, "length": 1024}),
            ("Llama 3's sizes", {"layers": 32, "kv_heads": 8, "head_width": 128, "length": 8192}),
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
        cases=drawn(gpt_case),
        reference=gpt,
        probe=gpt_properties,
        tolerance=3e-3,  # enough for either form of GELU
        alternatives=[TorchsGPT],
        accepted={
            "self.second_norm(x))))": "The text allows either form of GELU.",
            "pass  # nn.init": ANY_INITIAL_WEIGHTS,
            ".weight)": ANY_INITIAL_WEIGHTS,
            "std=0.04": ANY_INITIAL_WEIGHTS,
        },
        mistakes=mistakes(
            gpt,
            {
                "untied": "Your LM head has a matrix of its own. Use the token embeddings.",
                "no final norm": "You are one LayerNorm short. Is there one after the last block?",
                "no mask": "The future leaks: the attention needs a causal mask.",
                "relu": "GPT-2's activation function is GELU, and not ReLU.",
                "scaled embeddings": "GPT-2 does not multiply its embeddings by a constant.",
            },
        ),
    ),
]
