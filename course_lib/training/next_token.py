"""Predicting the next token of one long text: batches, loss and metrics, all in nats."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.training.batches import Batch, shuffled_rows
from course_lib.training.engine.batches import device_of, move


def batches(ids: Tensor, length: int, batch_size: int, seed: int) -> Iterator[Batch]:
    """Windows of the text, each with the same window moved on by one token.

    An epoch reads the whole text once, cut at a different offset each time.
    """
    if len(ids) < 2 * length:
        raise ValueError(f"Windows of {length} need {2 * length} tokens of text, not {len(ids)}.")
    count = len(ids) // length - 1
    generator = torch.Generator().manual_seed(seed)
    for step, rows in enumerate(shuffled_rows(count, batch_size, seed)):
        if step % -(-count // batch_size) == 0:
            offset = int(torch.randint(length, (), generator=generator))
        windows = ids[offset + length * torch.tensor(rows)[:, None] + torch.arange(length + 1)]
        yield windows[:, :-1], windows[:, 1:]


def loss(model: nn.Module, batch: Batch) -> Tensor:
    inputs, targets = batch
    return F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())


@torch.no_grad()
def token_losses(model: nn.Module, ids: Tensor, length: int, batch_tokens: int = 4096) -> Tensor:
    """The loss on each token but the first, reading the text in separate windows of `length`."""
    inputs, targets = ids[:-1], ids[1:]
    whole = len(inputs) // length * length
    rows = max(1, batch_tokens // length)
    windows = [x[:whole].view(-1, length).split(rows) for x in (inputs, targets)]
    chunks = [*zip(*windows, strict=True), (inputs[None, whole:], targets[None, whole:])]
    losses = []
    for chunk in chunks:
        given, wanted = move(chunk, device_of(model))
        if given.numel():
            logits = model(given).flatten(0, 1)
            losses.append(F.cross_entropy(logits, wanted.flatten(), reduction="none").cpu())
    return torch.cat(losses)


def evaluate(model: nn.Module, ids: Tensor, length: int) -> dict[str, float]:
    return {"loss": token_losses(model, ids, length).double().mean().item()}


def bigram_loss(train_ids: Tensor, held_out_ids: Tensor, vocab_size: int) -> float:
    """The loss of a table that counts which token follows which, with one added to each count."""
    pairs = Counter(pairwise(train_ids.tolist()))
    firsts = Counter(train_ids[:-1].tolist())
    return -fmean(
        math.log((pairs[a, b] + 1) / (firsts[a] + vocab_size))
        for a, b in pairwise(held_out_ids.tolist())
    )
