"""Fine-tuning BERT (lectures 11 and 12). The tasks differ only in their head, target and loss."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from course_lib.layers import Trace
from course_lib.models import Bert, mean_pool
from course_lib.models.lora import adapters_of, merge_lora
from course_lib.pretrained.origin import origin_of, remember
from course_lib.progress import progress
from course_lib.training.batches import IGNORE, Batch, pad, padding_mask, padding_of, shuffled_rows
from course_lib.training.engine.batches import PaddedBatch, device_of, move
from course_lib.training.engine.checkpoints import History
from course_lib.training.engine.loop import train
from course_lib.training.engine.recipe import Recipe
from course_lib.training.engine.runs import TrainingRun


@dataclass(frozen=True)
class Example:
    ids: list[int]
    segments: list[int]
    target: Any = 0  # a class, a score, a tag for each token, or an answer's [start, end]


def encode(tokenizer: Any, rows: Sequence[Sequence[Any]], length: int = 128) -> list[Example]:
    """Rows of (text, target) or (text, text, target), truncated to `length` subword tokens."""
    *texts, targets = map(list, zip(*rows, strict=True))
    packed = tokenizer(*texts, truncation=True, max_length=length, return_token_type_ids=True)
    return list(map(Example, packed["input_ids"], packed["token_type_ids"], targets))


def trainable_copy(bert: Bert, *, layers: int | None = None, dropout: float = 0.0) -> Bert:
    """A copy to fine-tune, optionally of the first `layers` blocks only.

    Dropout is off unless asked for: on a CPU it is slow, and a short run hardly needs it.
    """
    layers = min(layers or bert.config.layers, bert.config.layers)
    config = replace(bert.config, layers=layers, dropout=dropout, attention_dropout=dropout)
    with torch.device("meta"):
        twin = Bert(config, **bert.arguments)
    weights = (merge_lora(copy.deepcopy(bert)) if adapters_of(bert) else bert).state_dict()
    twin.load_state_dict(
        {name: copy.deepcopy(weights[name]) for name in twin.state_dict()}, assign=True
    )
    remember(twin, origin_of(bert))
    return twin


def inputs_of(examples: Sequence[Example]) -> Batch:
    """Token ids and segment ids."""
    ids, segments = [e.ids for e in examples], [e.segments for e in examples]
    return PaddedBatch((pad(ids), pad(segments)), {0: padding_mask(ids)})


def batches(examples: Sequence[Example], batch_size: int, seed: int) -> Iterator[Batch]:
    lengths = [len(example.ids) for example in examples]
    for rows in shuffled_rows(len(examples), batch_size, seed, lengths):
        chosen = [examples[row] for row in rows]
        targets = [torch.tensor(example.target) for example in chosen]
        stacked = pad_sequence(targets, True, IGNORE) if targets[0].ndim else torch.stack(targets)
        inputs = inputs_of(chosen)
        yield PaddedBatch((*inputs, stacked), {0: padding_of(inputs)})


def forward(model: nn.Module, batch: Batch, **options: Any) -> Any:
    """The model's output for a batch that begins with token ids and segment ids."""
    return model(batch[0], segments=batch[1], padding=padding_of(batch), **options)


def class_loss(model: nn.Module, batch: Batch) -> Tensor:
    """Cross-entropy, for sequence classification and for token classification."""
    *_, labels = batch
    return F.cross_entropy(forward(model, batch).flatten(0, -2), labels.flatten())


def count_targets(batch: Batch) -> int:
    return int((batch[-1] != IGNORE).sum())


def fine_tune(
    model: nn.Module,
    examples: Sequence[Example],
    loss_of: Callable[[nn.Module, Batch], Tensor],
    *,
    epochs: float,
    learning_rate: float,
    batch_size: int = 16,
    head_rate: float = 10.0,
    seed: int = 0,
    run: TrainingRun | None = None,
) -> History:
    """The new head's learning rate is `head_rate` times that of the pre-trained encoder."""
    recipe = Recipe(
        steps=math.ceil(epochs * len(examples) / batch_size),
        learning_rate=learning_rate,
        head_rate=head_rate,
        warmup=0.1,
        mixed_precision=True,
    )
    stream = batches(examples, batch_size, seed)
    return train(model, stream, loss_of, recipe, count=count_targets, label="fine-tuning", run=run)


@torch.no_grad()
def map_batches(
    model: nn.Module,
    examples: Sequence[Example],
    compute: Callable[[nn.Module, Batch], Tensor],
    batch_size: int,
) -> list[Tensor]:
    """One result for each example, in order. Batches are formed by length, to spare padding."""
    order = sorted(range(len(examples)), key=lambda row: len(examples[row].ids))
    results: dict[int, Tensor] = {}
    for start in progress(range(0, len(order), batch_size), "reading"):
        rows = order[start : start + batch_size]
        batch = move(inputs_of([examples[row] for row in rows]), device_of(model))
        results.update(zip(rows, compute(model.eval(), batch).cpu(), strict=True))
    return [results[row] for row in range(len(examples))]


def predict(model: nn.Module, examples: Sequence[Example], batch_size: int = 16) -> Tensor:
    """The model's outputs, stacked. Outputs for each token are padded with zeros."""
    outputs = map_batches(model, examples, forward, batch_size)
    if outputs[0].ndim == 1:
        return torch.stack(outputs)
    real = [output[: len(e.ids)] for output, e in zip(outputs, examples, strict=True)]
    return pad_sequence(real, batch_first=True)


def layer_features(bert: Bert, examples: Sequence[Example], batch_size: int = 16) -> Tensor:
    """(examples, 1 + layers, width): mean-pooled, after the embeddings and after each block."""

    def pooled(model: nn.Module, batch: Batch) -> Tensor:
        trace = Trace(keep_weights=False)
        forward(model, batch, trace=trace)
        return torch.stack([mean_pool(x, padding_of(batch)) for x in trace.hidden_states], dim=1)

    return torch.stack(map_batches(bert, examples, pooled, batch_size))
