"""Decoding loops: greedy decoding or sampling (lecture 07), and beam search (lecture 08)."""

from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.models.generation.state import DecodingState


def decode_stepwise(
    state: DecodingState,
    choose: Callable[[Tensor], Tensor],
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """The new tokens, (batch, at most `steps`). A row that has ended is filled with `pad_token`."""
    generated = state.prompt[:, :0]
    ended = generated.new_zeros(len(generated), dtype=torch.bool)
    for _ in range(steps):
        tokens = choose(state.next_logits()).masked_fill(ended, pad_token)
        generated = torch.cat([generated, tokens[:, None]], dim=1)
        ended |= torch.isin(tokens, end_tokens)
        if ended.all():
            break
        state.append(tokens)
    return generated


def beam_search(
    state: DecodingState,
    beams: int,
    length_penalty: float,
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """Keep the `beams` likeliest hypotheses; return the best by log-probability / length^penalty.

    The length counts the new tokens, the end token included.
    """
    batch, device = len(state.prompt), state.prompt.device
    inputs = torch.arange(batch, device=device)
    generated = state.prompt[:, :0]  # (batch * alive, tokens so far); at first one beam is alive
    scores = torch.zeros(batch, device=device)
    lengths = torch.zeros(batch, device=device)
    ended = torch.zeros(batch, dtype=torch.bool, device=device)
    for _ in range(steps):
        log_probabilities = state.next_logits().log_softmax(dim=-1)
        vocab_size, alive = log_probabilities.shape[-1], len(scores) // batch
        # A finished hypothesis can only be padded, which costs nothing.
        log_probabilities[ended] = -torch.inf
        log_probabilities[ended, pad_token] = 0.0

        candidates = (scores[:, None] + log_probabilities).view(batch, alive * vocab_size)
        best, chosen = candidates.topk(min(beams, alive * vocab_size))
        parents = (inputs[:, None] * alive + chosen // vocab_size).flatten()
        tokens, scores = (chosen % vocab_size).flatten(), best.flatten()

        generated = torch.cat([generated[parents], tokens[:, None]], dim=1)
        lengths = lengths[parents] + ~ended[parents]
        ended = ended[parents] | torch.isin(tokens, end_tokens) | scores.isinf()
        if ended.all():
            break
        state.select(parents)
        state.append(tokens)

    normalised = (scores / lengths.clamp(min=1) ** length_penalty).view(batch, -1)
    winners = inputs * normalised.shape[1] + normalised.argmax(dim=1)
    return generated[winners, : int(lengths[winners].max())]
