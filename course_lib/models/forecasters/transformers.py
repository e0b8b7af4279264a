"""Two ways to tokenize a time series, on the same stack as every other model."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.layers import Trace
from course_lib.models.config import Config
from course_lib.models.stack import Stack


class StepTransformer(nn.Module):
    """An encoder-decoder in which a token is one time step, holding every channel.

    As in Informer (Zhou et al. 2021), the decoder reads the latest steps and then a zero for each
    future step, so that the whole forecast takes one pass.
    """

    def __init__(self, config: Config, look_back: int, horizon: int, channels: int) -> None:
        super().__init__()
        self.config, self.look_back, self.horizon = config, look_back, horizon
        self.arguments = {"look_back": look_back, "horizon": horizon, "channels": channels}
        self.embedding = nn.Linear(channels, config.width)
        self.encoder = Stack(config)
        self.decoder = Stack(replace(config, layers=1, causal=True, cross_attention=True))
        self.head = nn.Linear(config.width, channels)

    def forward(self, past: Tensor, *, trace: Trace | None = None) -> Tensor:
        context = self.encoder(self.embedding(past.mT), trace=trace)
        start = F.pad(past[..., -min(48, self.look_back) :], (0, self.horizon))
        hidden = self.decoder(self.embedding(start.mT), context=context)
        return self.head(hidden[:, -self.horizon :]).mT


class PatchTST(nn.Module):
    """Nie et al. 2023: a token is a patch of one channel, and channels are independent."""

    def __init__(self, config: Config, look_back: int, horizon: int, patch: int = 16) -> None:
        super().__init__()
        if not 2 <= patch <= look_back:
            raise ValueError(f"A look-back of {look_back} cannot be cut into patches of {patch}.")
        self.look_back, self.horizon, self.patch, self.stride = (
            look_back,
            horizon,
            patch,
            patch // 2,
        )
        self.arguments = {"look_back": look_back, "horizon": horizon, "patch": patch}
        tokens = (look_back - patch) // self.stride + 2
        self.config = replace(config, max_length=tokens)
        self.embedding = nn.Linear(patch, config.width)
        self.stack = Stack(self.config)
        self.head = nn.Linear(tokens * config.width, horizon)

    def forward(self, past: Tensor, *, trace: Trace | None = None) -> Tensor:
        # Reversible instance normalization (RevIN), without learned parameters.
        mean = past.mean(dim=-1, keepdim=True)
        std = torch.sqrt(past.var(dim=-1, keepdim=True, correction=0) + 1e-5)
        x = F.pad((past - mean) / std, (0, self.stride), mode="replicate")
        patches = x.unfold(-1, self.patch, self.stride).flatten(0, 1)  # channels join the batch
        hidden = self.stack(self.embedding(patches), trace=trace)  # (rows, tokens, width)
        future = self.head(hidden.flatten(1)).unflatten(0, past.shape[:2])
        return future * std + mean
