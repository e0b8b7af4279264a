"""Classifying images: batches, loss and metrics."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.training.batches import Batch, shuffled_rows
from course_lib.training.engine.batches import device_of, move


def batches(
    images: tuple[Tensor, Tensor], batch_size: int, seed: int, *, augment: bool = False
) -> Iterator[Batch]:
    pixels, labels = images
    generator = torch.Generator().manual_seed(seed)  # so that a resumed run draws the same changes
    for rows in shuffled_rows(len(labels), batch_size, seed):
        yield augmented(pixels[rows], generator) if augment else pixels[rows], labels[rows]


def augmented(pixels: Tensor, generator: torch.Generator) -> Tensor:
    """Mirror half of the images, and shift the batch by up to one pixel each way."""
    mirrored = torch.rand(len(pixels), 1, 1, 1, generator=generator) < 0.5
    pixels = torch.where(mirrored.to(pixels.device), pixels.flip(-1), pixels)
    top, left = torch.randint(3, (2,), generator=generator).tolist()
    height, width = pixels.shape[-2:]
    return F.pad(pixels, (1, 1, 1, 1))[..., top : top + height, left : left + width]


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
