"""Two ways to grow a text: one token at a time (lecture 07), or several texts abreast (08)."""

from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.models.generation.continuation import Continuation


def step_by_step(
    text: Continuation,
    choose: Callable[[Tensor], Tensor],
    steps: int,
    end_tokens: Tensor,
    filler: int,
) -> Tensor:
    """The new tokens, (batch, at most `steps`). A row that has ended is filled with `filler`."""
    written = text.prompt[:, :0]
    ended = written.new_zeros(len(written), dtype=torch.bool)
    for _ in range(steps):
        tokens = choose(text.next_logits()).masked_fill(ended, filler)
        written = torch.cat([written, tokens[:, None]], dim=1)
        ended |= torch.isin(tokens, end_tokens)
        if ended.all():
            break
        text.append(tokens)
    return written


def beam_search(
    text: Continuation,
    beams: int,
    length_penalty: float,
    steps: int,
    end_tokens: Tensor,
    filler: int,
) -> Tensor:
    """Keep the `beams` likeliest texts; return the best by log-probability / length^penalty.

    The length counts the new tokens, the end token included.
    """
    batch, device = len(text.prompt), text.prompt.device
    inputs = torch.arange(batch, device=device)
    written = text.prompt[:, :0]  # (batch * alive, tokens so far); at first one text is alive
    scores = torch.zeros(batch, device=device)
    lengths = torch.zeros(batch, device=device)
    ended = torch.zeros(batch, dtype=torch.bool, device=device)
    for _ in range(steps):
        log_probabilities = text.next_logits().log_softmax(dim=-1)
        vocab_size, alive = log_probabilities.shape[-1], len(scores) // batch
        # A text that has ended has one way to go on, and it costs nothing.
        log_probabilities[ended] = -torch.inf
        log_probabilities[ended, filler] = 0.0

        candidates = (scores[:, None] + log_probabilities).view(batch, alive * vocab_size)
        best, chosen = candidates.topk(min(beams, alive * vocab_size))
        parents = (inputs[:, None] * alive + chosen // vocab_size).flatten()
        tokens, scores = (chosen % vocab_size).flatten(), best.flatten()

        written = torch.cat([written[parents], tokens[:, None]], dim=1)
        lengths = lengths[parents] + ~ended[parents]
        ended = ended[parents] | torch.isin(tokens, end_tokens) | scores.isinf()
        if ended.all():
            break
        text.select(parents)
        text.append(tokens)

    normalised = (scores / lengths.clamp(min=1) ** length_penalty).view(batch, -1)
    winners = inputs * normalised.shape[1] + normalised.argmax(dim=1)
    return written[winners, : int(lengths[winners].max())]
