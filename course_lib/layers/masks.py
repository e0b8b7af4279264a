"""Attention masks (lecture 01). They are boolean, and True always means "may attend"."""

from dataclasses import dataclass

import torch
from torch import Tensor


def causal_mask(
    queries: int, keys: int | None = None, device: torch.device | None = None
) -> Tensor:
    """(queries, keys): each query sees itself and what came before.

    With more keys than queries, the queries are the newest tokens, as in cached generation.
    """
    keys = queries if keys is None else keys
    if keys < queries:
        raise ValueError(
            f"A causal mask needs a key for each query: {keys} keys, {queries} queries."
        )
    everything = torch.ones(queries, keys, dtype=torch.bool, device=device)
    return everything.tril(diagonal=keys - queries)


def check_mask(mask: Tensor, scores_shape: tuple[int, ...]) -> None:
    """Refuse a mask that broadcasting could silently line up with the wrong dimensions."""
    if mask.dtype != torch.bool:
        raise ValueError(f"A mask must be boolean (True = may attend), not {mask.dtype}.")
    fits = mask.ndim == len(scores_shape) and all(
        size in (1, wanted) for size, wanted in zip(mask.shape, scores_shape, strict=True)
    )
    if not fits:
        raise ValueError(
            f"A mask of shape {tuple(mask.shape)} is ambiguous for scores of shape {scores_shape}. "
            "Give it one dimension for each of theirs, of size 1 where it is shared."
        )


def check_padding(padding: Tensor, batch: int, length: int) -> None:
    if padding.dtype != torch.bool or padding.shape != (batch, length):
        raise ValueError(
            f"padding must be boolean (True = real token) of shape ({batch}, {length}), "
            f"not {padding.dtype} of shape {tuple(padding.shape)}."
        )


@dataclass(frozen=True, kw_only=True)
class Mask:
    """The padding mask and the causal mask, kept separate until they are needed as one matrix."""

    padding: Tensor | None = None  # (batch, keys), True = real token
    causal: bool = False
    pairs: Tensor | None = None  # (batch, heads, queries, keys), for any other pattern

    def matrix(self, query: Tensor, key: Tensor) -> Tensor | None:
        """(batch, heads, queries, keys), with size 1 where shared; None if nothing is masked."""
        batch, heads, queries, _ = query.shape
        keys = key.shape[-2]
        allowed = self.pairs
        if allowed is not None:
            check_mask(allowed, (batch, heads, queries, keys))
        if self.padding is not None:
            check_padding(self.padding, batch, keys)
            real = self.padding[:, None, None, :]
            allowed = real if allowed is None else allowed & real
        if self.causal and queries > 1:  # a single query is the newest token, and sees every key
            past = causal_mask(queries, keys, query.device)[None, None]
            allowed = past if allowed is None else allowed & past
        return allowed


NO_MASK = Mask()


def real_new_tokens(mask: Mask, key: Tensor) -> Tensor:
    """(batch, new keys), for the kinds of attention that never form every pair (lecture 09)."""
    if mask.pairs is not None:
        raise ValueError("This kind of attention takes padding and causal masks, but not `pairs`.")
    batch, _, new, _ = key.shape
    if mask.padding is None:
        return torch.ones(batch, new, dtype=torch.bool, device=key.device)
    real = mask.padding[..., -new:]
    check_padding(real, batch, new)
    return real
