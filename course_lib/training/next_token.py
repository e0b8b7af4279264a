"""Predicting the next token of one long text: batches, loss and metrics, all in nats."""

from collections.abc import Iterator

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
        yield windows[:, :-1].long(), windows[:, 1:].long()


def loss(model: nn.Module, batch: Batch) -> Tensor:
    inputs, targets = batch
    return F.cross_entropy(model(inputs).flatten(0, 1), targets.flatten())


@torch.no_grad()
def token_losses(model: nn.Module, ids: Tensor, length: int, batch_tokens: int = 4096) -> Tensor:
    """The loss on each token but the first, reading the text in separate windows of `length`."""
    inputs, targets = ids[:-1].long(), ids[1:].long()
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
    train_ids, held_out_ids = train_ids.cpu(), held_out_ids.cpu().long()
    firsts = held_out_ids[:-1]
    wanted, places = (firsts * vocab_size + held_out_ids[1:]).unique(return_inverse=True)
    pairs, totals = torch.ones(len(wanted)).double(), torch.full([vocab_size], vocab_size).double()
    for a, b in zip(train_ids[:-1].split(2**20), train_ids[1:].split(2**20), strict=True):
        found = a.long() * vocab_size + b
        at = torch.searchsorted(wanted, found).clamp(max=len(wanted) - 1)
        pairs += at[wanted[at] == found].bincount(minlength=len(wanted))
        totals += a.bincount(minlength=vocab_size)
    return -(pairs[places] / totals[firsts]).log().mean().item()
