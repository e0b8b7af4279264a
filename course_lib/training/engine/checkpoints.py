"""A training checkpoint: weights, optimizer state, random state and history, in one file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from course_lib.errors import CourseError, check_format
from course_lib.pretrained.tensor_files import read_tensors, write_tensors

# Format 2 has no recipe. Format 1 also has no checksum, and its settings are only in run.json.
FORMAT = 3


@dataclass
class History:
    losses: list[float] = field(default_factory=list)  # one for each step
    evaluations: dict[int, dict[str, float]] = field(default_factory=dict)  # by steps done
    seconds: float = 0.0  # training alone, without evaluation

    def curve(self, name: str) -> tuple[list[int], list[float]]:
        """The steps and the values of one metric, ready to plot."""
        return list(self.evaluations), [metrics[name] for metrics in self.evaluations.values()]


@dataclass
class State:
    model: nn.Module
    optimizers: list[torch.optim.Optimizer]
    history: History = field(default_factory=History)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path, settings: dict[str, Any], recipe: dict[str, Any]) -> None:
        """Weights with a NaN or an infinity never replace a good checkpoint."""
        tensors = {f"model/{name}": x for name, x in self.model.state_dict().items()}
        if not all(x.isfinite().all() for x in tensors.values()):
            return
        tensors |= {f"best/{name}": x for name, x in self.best_weights.items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}/{index}/{name}": x for name, x in state.items()}
        tensors["random/cpu"] = torch.get_rng_state()
        if torch.cuda.is_initialized():
            tensors["random/cuda"] = torch.cuda.get_rng_state()
        metadata: dict[str, Any] = {
            "history": asdict(self.history),
            "settings": settings,
            "recipe": recipe,
        }
        metadata["format"] = FORMAT
        write_tensors(path, tensors, {name: json.dumps(value) for name, value in metadata.items()})

    def load(self, path: Path, settings: dict[str, Any]) -> None:
        tensors, metadata = read_checkpoint(path)
        if "settings" in metadata:
            check_same_run(path.parent, json.loads(metadata["settings"]), settings)
        try:
            self.restore({name: tensor.clone() for name, tensor in tensors.items()})
            history = json.loads(metadata["history"])
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise CourseError(
                f"{path} is damaged, or is another model's: delete it to start afresh."
            ) from error
        evaluations = {int(step): metrics for step, metrics in history["evaluations"].items()}
        self.history = History(history["losses"], evaluations, history["seconds"])

    def restore(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                n.partition("/")[2]: x for n, x in tensors.items() if n.startswith(f"{prefix}/")
            }

        self.model.load_state_dict(under("model"))
        self.best_weights = under("best")
        for number, optimizer in enumerate(self.optimizers):
            saved = optimizer.state_dict()
            for name, tensor in under(f"optimizer{number}").items():
                index, _, kind = name.partition("/")
                saved["state"].setdefault(int(index), {})[kind] = tensor
            optimizer.load_state_dict(saved)
        torch.set_rng_state(tensors["random/cpu"])
        if "random/cuda" in tensors and torch.cuda.is_initialized():
            torch.cuda.set_rng_state(tensors["random/cuda"])


def read_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        tensors, metadata = read_tensors(path)
    except SafetensorError as error:
        raise CourseError(f"{path} is damaged: delete it to start afresh.") from error
    check_format(metadata.get("format"), FORMAT, path)
    return tensors, metadata


def check_same_run(folder: Path, earlier: dict[str, Any], settings: dict[str, Any]) -> None:
    settings = json.loads(json.dumps(settings))  # a stored tuple comes back as a list
    for name in settings | earlier:
        if settings.get(name) != earlier.get(name):
            raise CourseError(
                f"{folder} holds an unfinished run with another {name}: choose another output"
                " folder (--out), or delete that one."
            )
