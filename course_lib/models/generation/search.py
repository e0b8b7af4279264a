"""Decoding loops: greedy decoding or sampling (lecture 07), and beam search (lecture 08)."""

from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.models.generation.settings import Adjust
from course_lib.models.generation.state import DecodingState


def decode_stepwise(
    state: DecodingState,
    adjust: Adjust,
    choose: Callable[[Tensor], Tensor],
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """The new tokens, (batch, at most `steps`). A row that has ended is filled with `pad_token`."""
    generated = state.prompt[:, :0]
    ended = generated.new_zeros(len(generated), dtype=torch.bool)
    for _ in range(steps):
        tokens = choose(adjust(generated, state.next_logits())).masked_fill(ended, pad_token)
        generated = torch.cat([generated, tokens[:, None]], dim=1)
        ended |= torch.isin(tokens, end_tokens)
        if ended.all():
            break
        state.append(tokens)
    return generated


def plain_beam_search(
    state: DecodingState,
    adjust: Adjust,
    beams: int,
    length_penalty: float,
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """Keep the `beams` likeliest hypotheses; return the best by log-probability / length^penalty.

    The length counts the new tokens, the end token included. This is lecture 08's form, in which a
    finished hypothesis keeps its place in the beam.
    """
    batch, device = len(state.prompt), state.prompt.device
    inputs = torch.arange(batch, device=device)
    generated = state.prompt[:, :0]  # (batch * alive, tokens so far); at first one beam is alive
    scores = torch.zeros(batch, device=device)
    lengths = torch.zeros(batch, device=device)
    ended = torch.zeros(batch, dtype=torch.bool, device=device)
    for _ in range(steps):
        log_probabilities = adjust(generated, state.next_logits().log_softmax(dim=-1))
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


def beam_search(
    state: DecodingState,
    adjust: Adjust,
    beams: int,
    length_penalty: float,
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """Beam search that sets finished hypotheses aside, so that they crowd out no live one.

    It stops as transformers does: when `beams` finished hypotheses beat the best live one so far.
    """
    batch, device = len(state.prompt), state.prompt.device
    inputs = torch.arange(batch, device=device)[:, None]
    generated = state.prompt[:, :0]  # (batch * alive, tokens so far); at first one beam is alive
    scores = torch.zeros(batch, 1, device=device)
    finished = torch.full((batch, beams), -torch.inf, device=device)  # normalised, the best first
    winners, lengths = generated, generated.new_zeros(batch)
    done = torch.zeros(batch, 1, dtype=torch.bool, device=device)
    for length in range(1, steps + 1):
        log_probabilities = adjust(generated, state.next_logits().log_softmax(dim=-1))
        vocab_size, alive = log_probabilities.shape[-1], scores.shape[1]
        candidates = (scores.view(-1, 1) + log_probabilities).view(batch, alive * vocab_size)
        # Enough candidates that `beams` of them go on, even if all the end tokens come first.
        best, chosen = candidates.topk(min(beams * (1 + len(end_tokens)), alive * vocab_size))
        parents, tokens = inputs * alive + chosen // vocab_size, chosen % vocab_size
        texts = torch.cat([generated[parents], tokens[..., None]], dim=-1)  # (batch, k, length)
        ends = torch.isin(tokens, end_tokens) | (length == steps)

        new = (best / length**length_penalty).masked_fill(~ends | done, -torch.inf)[:, :beams]
        is_better = new.amax(dim=1) > finished[:, 0]
        winners = torch.cat([winners, winners.new_full((batch, 1), pad_token)], dim=1)
        winners = torch.where(is_better[:, None], texts[inputs[:, 0], new.argmax(dim=1)], winners)
        lengths = lengths.masked_fill(is_better, length)
        finished = torch.cat([finished, new], dim=1).topk(beams).values

        scores, kept = best.masked_fill(ends, -torch.inf).topk(min(beams, best.shape[1]))
        done |= scores[:, :1] / length**length_penalty <= finished[:, -1:]
        if done.all():
            break
        generated = texts[inputs, kept].flatten(0, 1)
        state.select(parents[inputs, kept].flatten())
        state.append(generated[:, -1])
    return winners[:, : int(lengths.max())]
