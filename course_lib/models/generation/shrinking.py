"""A decoding loop that drops finished rows from the batch, so that they cost nothing more."""

from collections.abc import Callable

import torch
from torch import Tensor

from course_lib.models.generation.state import DecodingState

WORTH_DROPPING = 1 / 4  # of the rows: dropping any copies the KV cache of all the others


def decode_unfinished_rows(
    state: DecodingState,
    choose: Callable[[Tensor, Tensor], Tensor],  # from the logits, and their rows in the batch
    steps: int,
    end_tokens: Tensor,
    pad_token: int,
) -> Tensor:
    """What `decode_stepwise` returns."""
    batch = len(state.prompt)
    columns = [state.prompt[:, :0]]
    rows = torch.arange(batch, device=state.prompt.device)
    ended = torch.zeros_like(rows, dtype=torch.bool)
    for _ in range(steps):
        tokens = choose(state.next_logits(), rows).masked_fill(ended, pad_token)
        columns.append(tokens.new_full((batch,), pad_token).index_copy(0, rows, tokens)[:, None])
        ended |= torch.isin(tokens, end_tokens)
        if ended.all():
            break
        if ended.sum() >= WORTH_DROPPING * len(rows):
            kept = (~ended).nonzero()[:, 0]
            state.select(kept)
            rows, tokens, ended = rows[kept], tokens[kept], ended[kept]
        state.append(tokens)
    return torch.cat(columns, dim=1)
