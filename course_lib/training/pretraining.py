"""BERT's pre-training (lecture 10): masked language modelling and next-sentence prediction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.training import finetuning
from course_lib.training.batches import IGNORE, Batch, padding_of
from course_lib.training.engine.batches import PaddedBatch, device_of, move
from course_lib.training.finetuning import Example


def smaller_tokenizer(tokenizer: Any, sentences: Sequence[str], size: int) -> Any:
    """The same tokenizer with only the tokens that these sentences use most, and all letters."""
    encoded = tokenizer(list(sentences), add_special_tokens=False)["input_ids"]
    common = tokenizer.convert_ids_to_tokens([i for i, _ in Counter(chain(*encoded)).most_common()])
    letters = [prefix + letter for prefix in ("", "##") for letter in "abcdefghijklmnopqrstuvwxyz"]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *common])
    return type(tokenizer)(vocab={token: i for i, token in enumerate(islice(tokens, size))})


def mask_tokens(ids: Tensor, tokenizer: Any, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The corrupted ids, and targets that are IGNORE wherever no prediction is asked for."""
    choose, how = torch.rand(2, *ids.shape, generator=generator)
    chosen = (choose < 0.15) & ~torch.isin(ids, torch.tensor(tokenizer.all_special_ids))
    other = torch.randint(1, len(tokenizer), ids.shape, generator=generator)  # never padding
    corrupted = torch.where(chosen & (how < 0.8), tokenizer.mask_token_id, ids)
    corrupted = torch.where(chosen & (how >= 0.9), other, corrupted)
    return corrupted, torch.where(chosen, ids, IGNORE)


def batches(
    pairs: Sequence[Example], tokenizer: Any, batch_size: int, seed: int
) -> Iterator[Batch]:
    """Dynamic masking: a pair gets new masks each time that it is read."""
    generator = torch.Generator().manual_seed(seed)
    for batch in finetuning.batches(pairs, batch_size, seed):
        (ids, segments, follows), real = batch, padding_of(batch)
        corrupted, targets = mask_tokens(ids, tokenizer, generator)
        targets = targets.masked_fill(~real, IGNORE)
        yield PaddedBatch((corrupted, segments, targets, follows), {0: real})


def loss(model: nn.Module, batch: Batch) -> Tensor:
    *_, targets, follows = batch
    chosen = targets != IGNORE
    tokens, next_sentence = finetuning.forward(model, batch, chosen=chosen)
    masked = F.cross_entropy(tokens, targets[chosen], reduction="sum") / chosen.sum().clamp(min=1)
    return masked + F.cross_entropy(next_sentence, follows)


@torch.no_grad()
def evaluate(model: nn.Module, held_out: Sequence[Batch]) -> dict[str, float]:
    """Over batches that were masked once, so that every model answers the same questions."""
    losses, right = [], []
    for batch in held_out:
        batch = move(batch, device_of(model))
        *_, targets, follows = batch
        chosen = targets != IGNORE
        tokens, next_sentence = finetuning.forward(model, batch, chosen=chosen)
        losses.append(F.cross_entropy(tokens, targets[chosen], reduction="none"))
        right.append(next_sentence.argmax(dim=-1) == follows)
    return {
        "masked loss": torch.cat(losses).mean().item(),
        "next-sentence accuracy": torch.cat(right).float().mean().item(),
    }
