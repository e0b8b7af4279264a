"""The hyperparameters of training: the optimizer and the learning-rate schedule."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from course_lib.layers import Block
from course_lib.layers.positions import PositionScheme
from course_lib.training.engine.muon import Muon


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The learning rate has a linear warm-up, and then a linear decay towards zero."""

    steps: int
    learning_rate: float = 1e-3
    optimizer: str = "adamw"  # or "muon": the blocks' matrices get Muon, and the rest AdamW
    warmup: float = 0.05  # as a fraction of the steps
    weight_decay: float = 0.01  # on the weights of linear layers only
    position_rate: float = 1.0  # multiplies the learning rate of position embeddings
    head_rate: float = 1.0  # multiplies the learning rate of the model's `head`
    clip: float | None = 1.0  # gradient clipping: the largest global norm
    accumulate: int = 1  # gradient accumulation: the micro-batches in each batch
    mixed_precision: bool = False  # bfloat16, on the machines where it is faster

    def __post_init__(self) -> None:
        if (
            min(self.steps, self.accumulate) < 1
            or self.learning_rate <= 0
            or not 0 <= self.warmup < 1
        ):
            raise ValueError(
                "A recipe needs steps and accumulate >= 1, learning_rate > 0 and 0 <= warmup < 1."
            )
        if self.optimizer not in ("adamw", "muon"):
            raise ValueError(f"The optimizer must be 'adamw' or 'muon', not {self.optimizer!r}.")

    def learning_rate_factor(self, steps_done: int) -> float:
        """The fraction of the peak learning rate that the next step uses."""
        warmup_steps = int(self.warmup * self.steps)
        if steps_done < warmup_steps:
            return (steps_done + 1) / warmup_steps
        decayed = (steps_done - warmup_steps) / (self.steps - warmup_steps)
        return 1 - decayed


def build_optimizers(model: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    linear = {m.weight for m in model.modules() if isinstance(m, nn.Linear)}
    schemes = [m for m in model.modules() if isinstance(m, PositionScheme)]
    tables = {p for scheme in schemes for p in scheme.parameters()} - linear
    trained = [p for p in model.parameters() if p.requires_grad]
    optimizers: list[torch.optim.Optimizer] = []
    if recipe.optimizer == "muon":
        in_blocks = {p for m in model.modules() if isinstance(m, Block) for p in m.parameters()}
        matrices = linear & in_blocks
        if not matrices:
            raise ValueError("Muon trains the matrices inside blocks, and this model has none.")
        optimizers.append(
            Muon([p for p in trained if p in matrices], recipe.learning_rate, recipe.weight_decay)
        )
        trained = [p for p in trained if p not in matrices]
    head = {p for name, p in model.named_parameters() if name.startswith("head.")}
    alike = defaultdict(list)
    for p in trained:
        factor = recipe.position_rate if p in tables else recipe.head_rate if p in head else 1.0
        alike[factor, p in linear].append(p)
    groups: list[dict[str, Any]] = [
        {
            "params": ps,
            "lr": recipe.learning_rate * factor,
            "weight_decay": recipe.weight_decay * decays,
        }
        for (factor, decays), ps in alike.items()
    ]
    adamw = torch.optim.AdamW(
        groups, lr=recipe.learning_rate, betas=(0.9, 0.98), weight_decay=0.0, fused=True
    )
    return [*optimizers, adamw]
