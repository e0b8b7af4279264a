"""Sampling with a temperature, top-k and top-p (nucleus sampling) (lecture 07)."""

import torch
from torch import Tensor


def next_token_probabilities(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    """Divide by the temperature, keep the k likeliest tokens, then the fewest that add up to p."""
    if temperature <= 0:
        raise ValueError(f"Sampling needs a temperature above 0, not {temperature}.")
    if top_k is not None and top_k < 1:
        raise ValueError(f"top_k must be at least 1, not {top_k}.")
    if top_p is not None and not 0 < top_p <= 1:
        raise ValueError(f"top_p must be in (0, 1], not {top_p}.")
    logits = logits / temperature
    if top_k is None and top_p is None:
        return logits.softmax(dim=-1)

    ranked, order = logits.sort(dim=-1, descending=True, stable=True)
    if top_k is not None:
        ranked[..., top_k:] = -torch.inf
    if top_p is not None and top_p < 1:
        probabilities = ranked.softmax(dim=-1)
        mass_before = probabilities.cumsum(dim=-1) - probabilities
        ranked = ranked.masked_fill(mass_before >= top_p, -torch.inf)
    return torch.zeros_like(logits).scatter(-1, order, ranked.softmax(dim=-1))


def sample(probabilities: Tensor, generator: torch.Generator | None) -> Tensor:
    """One token for each row. A generator on the CPU serves a model on any device."""
    where = probabilities.device if generator is None else generator.device
    tokens = torch.multinomial(probabilities.to(where), 1, generator=generator)
    return tokens[:, 0].to(probabilities.device)
