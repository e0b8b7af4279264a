"""The course's own checkpoints: `config.json` beside `model.safetensors`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import save
from torch import nn

from course_lib import models
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from course_lib.pretrained.reading import Settings, Weights

FORMAT = 1
MODEL_TYPE = "course_lib"
CLASSES: dict[str, Any] = {
    "Bert": models.Bert,
    "EncoderDecoder": models.EncoderDecoder,
    "LanguageModel": models.LanguageModel,
    "TextClassifier": models.TextClassifier,
    "VisionTransformer": models.VisionTransformer,
}


def save_model(model: nn.Module, folder: str | os.PathLike[str]) -> None:
    """Save one of the library's models so that `load_pretrained(folder)` rebuilds it."""
    name = type(model).__name__
    if CLASSES.get(name) is not type(model):
        raise CourseError(f"Only {', '.join(CLASSES)} can be saved this way, not a {name}.")
    known: Any = model
    settings = {
        "model_type": MODEL_TYPE,
        "format": FORMAT,
        "class": name,
        "config": asdict(known.config),
        "arguments": known.arguments,
    }
    tensors = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    write_atomically(Path(folder) / "model.safetensors", save(tensors))
    write_atomically(Path(folder) / "config.json", json.dumps(settings, indent=2) + "\n")


def build(settings: Settings, weights: Weights) -> nn.Module:
    if settings["format"] != FORMAT or settings["class"] not in CLASSES:
        raise CourseError(
            f"This checkpoint (a {settings['class']}, format {settings['format']}) was written by "
            "a newer course_lib: update the course."
        )
    fields = settings["config"] | {"end_tokens": tuple(settings["config"].get("end_tokens", ()))}
    return CLASSES[settings["class"]](models.Config(**fields), **settings["arguments"])
