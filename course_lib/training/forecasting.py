"""Forecasting (lecture 13): windows, batches, loss, metrics, and linear models in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from course_lib.datasets.series import Series
from course_lib.models.forecasters import DLinear, Linear, NLinear
from course_lib.training.batches import Batch, shuffled_rows
from course_lib.training.engine.batches import device_of

PARTS = ("train", "validation", "test")
VALUES_AT_ONCE = 2**19


@dataclass(frozen=True)
class Windows:
    """Views of one series, so they take no memory of their own."""

    past: Tensor  # (windows, channels, look_back)
    future: Tensor  # (windows, channels, horizon)

    def __len__(self) -> int:
        return len(self.past)

    def __getitem__(self, rows: slice) -> "Windows":
        return Windows(self.past[rows], self.future[rows])

    def chunks(self) -> Iterator[Batch]:
        rows = max(1, VALUES_AT_ONCE // (self.past[0].numel() + self.future[0].numel()))
        return zip(self.past.split(rows), self.future.split(rows), strict=True)


def windows(series: Series, part: str, look_back: int, horizon: int) -> Windows:
    """Every window whose future lies in the part. Its past may reach into the part before.

    In "validation" and "test", a future value that was filled in is NaN. "all" is for a last fit.
    """
    edges = (look_back, *series.ends, series.values.shape[1])
    begin, end = edges[::3] if part == "all" else edges[PARTS.index(part) :][:2]
    if end - begin < horizon or begin < look_back:
        raise ValueError(
            f"The {part} part of {series.name} is too short for a look-back of {look_back} and a "
            f"horizon of {horizon}."
        )
    stretch = series.standardised()[:, begin - look_back : end]
    both = stretch.unfold(1, look_back + horizon, 1).transpose(0, 1)
    if series.filled is None or part in ("train", "all"):
        return Windows(both[..., :look_back], both[..., look_back:])
    scored = series.targets()[:, begin:end].unfold(1, horizon, 1).transpose(0, 1)
    return Windows(both[..., :look_back], scored)


def batches(data: Windows, batch_size: int, seed: int) -> Iterator[Batch]:
    for rows in shuffled_rows(len(data), batch_size, seed):
        yield data.past[rows], data.future[rows]


def loss(model: nn.Module, batch: Batch) -> Tensor:
    past, future = batch
    return F.mse_loss(model(past), future)


@torch.no_grad()
def predict(model: nn.Module, past: Tensor) -> Tensor:
    return model(past.to(device_of(model))).cpu()


def evaluate(model: nn.Module, data: Windows) -> dict[str, float]:
    """Means over every window, channel and measured step, on the standardised scale."""
    squared = absolute = count = 0.0
    for past, future in data.chunks():
        error = (predict(model, past) - future)[~future.isnan()].double()
        count += len(error)
        squared += error.square().sum().item()
        absolute += error.abs().sum().item()
    count = count or torch.nan
    return {"mse": squared / count, "mae": absolute / count}


@torch.no_grad()
def solve(model: Linear, data: Windows, ridge: float = 1e-6) -> Linear:
    """Give a linear model the weights with the least squared error, by the normal equations.

    `ridge` penalises the squared weights. A little is needed: NLinear's last input is always 0.
    """
    size = model.look_back + 1
    gram = torch.zeros(size, size, dtype=torch.float64)
    cross = torch.zeros(size, model.horizon, dtype=torch.float64)
    for past, future in data.chunks():
        level = past[..., -1:] if isinstance(model, NLinear) else 0
        x = F.pad(past - level, (0, 1), value=1.0).flatten(0, 1).double()  # 1 carries the bias
        gram += x.T @ x
        cross += x.T @ (future - level).flatten(0, 1).double()
    rows = gram[-1, -1].item()
    gram.diagonal()[:-1] += ridge * rows
    solution = torch.linalg.solve(gram, cross)
    model.linear.weight.copy_(solution[:-1].T)
    model.linear.bias.copy_(solution[-1])
    if isinstance(model, DLinear):  # W trend + W (x - trend) is W x
        model.trend.weight.copy_(model.linear.weight)
        model.trend.bias.zero_()
    return model.eval()
