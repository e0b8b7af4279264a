"""Classifying images: batches, loss and metrics."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.training.batches import Batch, shuffled_rows
from course_lib.training.engine.batches import device_of, move


def batches(images: tuple[Tensor, Tensor], batch_size: int, seed: int) -> Iterator[Batch]:
    pixels, labels = images
    for rows in shuffled_rows(len(labels), batch_size, seed):
        yield pixels[rows], labels[rows]


def loss(model: nn.Module, batch: Batch) -> Tensor:
    pixels, labels = batch
    return F.cross_entropy(model(pixels), labels)


@torch.no_grad()
def evaluate(
    model: nn.Module, images: tuple[Tensor, Tensor], batch_size: int = 250
) -> dict[str, float]:
    total_loss, correct = 0.0, 0
    for batch in zip(*(tensor.split(batch_size) for tensor in images), strict=True):
        pixels, labels = move(batch, device_of(model))
        logits = model(pixels)
        total_loss += F.cross_entropy(logits, labels, reduction="sum").item()
        correct += int((logits.argmax(dim=-1) == labels).sum())
    return {"loss": total_loss / len(images[1]), "accuracy": correct / len(images[1])}
