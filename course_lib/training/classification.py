"""Classifying sequences of token ids: batches, loss and metrics."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.training.batches import Batch, pad, padding_mask, padding_of, shuffled_rows
from course_lib.training.engine.batches import PaddedBatch, device_of, move

Examples = Sequence[tuple[Sequence[int], int]]  # (token ids, label)


def collate(examples: Examples) -> Batch:
    sequences, labels = zip(*examples, strict=True)
    return PaddedBatch((pad(sequences), torch.tensor(labels)), {0: padding_mask(sequences)})


def batches(examples: Examples, batch_size: int, seed: int) -> Iterator[Batch]:
    lengths = [len(ids) for ids, _ in examples]
    for rows in shuffled_rows(len(examples), batch_size, seed, lengths):
        yield collate([examples[row] for row in rows])


def loss(model: nn.Module, batch: Batch) -> Tensor:
    ids, labels = batch
    return F.cross_entropy(model(ids, padding=padding_of(batch)), labels)


@torch.no_grad()
def evaluate(model: nn.Module, examples: Examples, batch_size: int = 128) -> dict[str, float]:
    """Loss and accuracy over every example, with the model in whichever mode it is in."""
    by_length = sorted(examples, key=lambda example: len(example[0]))
    total_loss, correct = 0.0, 0
    for start in range(0, len(by_length), batch_size):
        batch = move(collate(by_length[start : start + batch_size]), device_of(model))
        ids, labels = batch
        logits = model(ids, padding=padding_of(batch))
        total_loss += F.cross_entropy(logits, labels, reduction="sum").item()
        correct += int((logits.argmax(dim=-1) == labels).sum())
    return {"loss": total_loss / len(examples), "accuracy": correct / len(examples)}
