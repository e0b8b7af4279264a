"""Published checkpoints, loaded into the course's own modules. One short file for each family."""

import os
from collections.abc import Callable

import torch
from torch import nn

from course_lib.errors import CourseError
from course_lib.pretrained import bert, gpt2, llama, saved, t5, vit
from course_lib.pretrained.hub import load_tokenizer, locate
from course_lib.pretrained.reading import Settings, Weights, read_json
from course_lib.pretrained.saved import save_model

__all__ = ["load_pretrained", "load_tokenizer", "save_model"]

FAMILIES: dict[str, Callable[[Settings, Weights], nn.Module]] = {
    "bert": bert.build,
    "gpt2": gpt2.build,
    "llama": llama.build,
    "t5": t5.build,
    "vit": vit.build,
    saved.MODEL_TYPE: saved.build,
}


def load_pretrained(name_or_folder: str | os.PathLike[str], *, heads: bool = False) -> nn.Module:
    """One of our own modules, in float32 and eval mode, from a hub name or a folder.

    A published BERT comes as the bare encoder or, with `heads`, under the heads it was saved with.
    """
    folder = locate(name_or_folder)
    settings = Settings(read_json(folder / "config.json"))
    family = settings["model_type"]
    if family not in FAMILIES:
        raise CourseError(f"The architecture {family!r} is not one of {', '.join(FAMILIES)}.")
    settings.expect(quantization_config=None, auto_map=None, pruned_heads=None)
    if (folder / "generation_config.json").exists():
        generation = read_json(folder / "generation_config.json")
        settings.update(
            {name: value for name, value in generation.items() if name.endswith("token_id")}
        )
    weights = Weights(folder)
    build = bert.build_with_heads if heads and family == "bert" else FAMILIES[family]
    try:
        with torch.device("meta"):  # no time or memory goes on weights about to be replaced
            model = build(settings, weights)
    except (ValueError, TypeError) as error:
        raise CourseError(f"{folder / 'config.json'} describes no valid model: {error}") from error
    weights.load_into(model)
    return model.eval()
