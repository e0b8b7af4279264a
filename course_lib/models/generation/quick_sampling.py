"""The samples of `sampling.py`, from the same random numbers, with less work on the CPU.

torch.multinomial gives each token an exponential waiting time, and picks the token with the largest
probability / time. It takes the logarithms one by one. We take them all at once, and only for the
tokens that can be chosen. Tests hold the two equal.
"""

import torch
from torch import Tensor

from course_lib.models.generation.sampling import next_token_probabilities


def likeliest(logits: Tensor, can_be_chosen: Tensor) -> Tensor:
    """As many ids as any row needs, in ascending order, which is how ties are broken."""
    count = max(1, int(can_be_chosen.sum(dim=-1).max()))
    return logits.topk(count, sorted=False).indices.sort().values


def candidates(
    logits: Tensor, temperature: float, top_k: int | None, top_p: float | None
) -> tuple[Tensor | None, Tensor]:
    """The ids that top-k or top-p may keep (None for all), and their probabilities.

    This saves sorting the whole vocabulary.
    """
    vocab_size = logits.shape[-1]
    if top_k is not None and 0 < top_k < vocab_size:
        ids = likeliest(logits, logits >= logits.topk(top_k).values[:, -1:])
        return ids, next_token_probabilities(logits.gather(1, ids), temperature, top_k, top_p)
    if top_k is None and top_p is not None and 0 < top_p < 1:
        probabilities = next_token_probabilities(logits, temperature)
        # The tokens below this bound add up to less than 1 - p, so none is in the nucleus.
        ids = likeliest(logits, probabilities >= (1 - top_p) / vocab_size)
        ids = ids.gather(1, logits.gather(1, ids).argsort(descending=True, stable=True))
        ranked = probabilities.gather(1, ids)
        return ids, ranked.masked_fill(ranked.cumsum(dim=-1) - ranked >= top_p, 0.0)
    return None, next_token_probabilities(logits, temperature, top_k, top_p)


class QuickSampler:
    def __init__(
        self,
        batch: int,
        temperature: float,
        top_k: int | None,
        top_p: float | None,
        generator: torch.Generator | None,
    ) -> None:
        self.batch, self.filters, self.generator = batch, (temperature, top_k, top_p), generator
        self.uniform = torch.empty(0, dtype=torch.float64, device="cpu")

    def __call__(self, logits: Tensor, rows: Tensor | None = None) -> Tensor:
        """One token for each row of `logits`, which are these `rows` of the batch, or all."""
        ids, probabilities = candidates(logits, *self.filters)
        # Finished rows draw too, so that no row's text depends on when the others end.
        self.uniform.resize_(self.batch, logits.shape[-1])
        uniform = self.uniform.uniform_(generator=self.generator)
        if rows is not None and len(rows) < self.batch:
            uniform = uniform.index_select(0, rows)
        if ids is not None:
            uniform = uniform.gather(1, ids)
        times = uniform.neg_().log1p_().float().neg_()
        best, chosen = probabilities.div_(times).max(dim=-1, keepdim=True)
        if best.isnan().any():
            raise RuntimeError("Cannot sample: the logits contain nan or inf.")
        return (chosen if ids is None else ids.gather(1, chosen))[:, 0]
