"""From a hub name or a folder to one of our modules, by the family that its config names."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import nn

from course_lib.errors import CourseError
from course_lib.models import EncoderDecoder, LanguageModel
from course_lib.pretrained import bert, chronos, distilbert, gpt2, llama, roberta, saved, t5, vit
from course_lib.pretrained.generation_config import read_generation_settings
from course_lib.pretrained.hub import locate
from course_lib.pretrained.origin import read_origin, remember
from course_lib.pretrained.reading import Settings, Weights, read_json

# Each has `read_config`, which needs config.json alone, and `build`, which needs the weights too.
FAMILIES = {
    "bert": bert,
    "chronos": chronos,
    "distilbert": distilbert,
    "gpt2": gpt2,
    "llama": llama,
    "roberta": roberta,
    "t5": t5,
    "vit": vit,
    "xlm-roberta": roberta,
    saved.MODEL_TYPE: saved,
}
# Other names that transformers accepts for a setting, and that then replace it.
SIZES = ("hidden_size", "num_attention_heads", "num_hidden_layers")
ALIASES = {
    "gpt2": dict(zip(SIZES, ("n_embd", "n_head", "n_layer"), strict=True))
    | {"max_position_embeddings": "n_positions"},
    "t5": dict(zip(SIZES, ("d_model", "num_heads", "num_layers"), strict=True))
    | {"head_dim": "d_kv"},
    "distilbert": dict(zip(SIZES, ("dim", "n_heads", "n_layers"), strict=True)),
}


@contextmanager
def blaming_the_config(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise CourseError(f"{folder / 'config.json'} describes no valid model: {error}") from error


def check_masks(settings: Settings) -> None:
    """transformers reads these in the code that all of its models share, for masks and caches."""
    if settings["model_type"] in ("t5", "chronos"):  # no value suits both of its stacks
        names = ("is_causal", "sliding_window", "attention_chunk_size")
        if found := [name for name in names if settings.get(name) is not None]:
            raise CourseError(f"This T5 sets {found[0]}: load it with transformers.")
    settings.expect(sliding_window=None, attention_chunk_size=None, num_kv_shared_layers=None)
    settings.expect(is_causal=settings["model_type"] in ("gpt2", "llama"))
    settings.expect(layer_types=["full_attention"] * len(settings.get("layer_types") or []))


def supported_settings(folder: Path) -> Settings:
    """Refuses a model that we do not build. It reads no weights, so it can precede a download."""
    if (folder / "adapter_config.json").exists():
        base = read_json(folder / "adapter_config.json").get("base_model_name_or_path")
        raise CourseError(
            f"{folder} holds a PEFT adapter for {base or 'another model'}: load it with peft, call"
            " merge_and_unload() and save_pretrained(FOLDER), and give that new folder."
        )
    settings = Settings(read_json(folder / "config.json"))
    if "chronos_config" in settings:  # it calls itself a T5
        settings["model_type"] = "chronos"
    family = settings["model_type"]
    if family not in FAMILIES:
        raise CourseError(
            f"The architecture {family!r} is not one of {', '.join(FAMILIES)}: load this one with"
            " transformers."
        )
    settings.expect(quantization_config=None, auto_map=None, pruned_heads=None)
    settings.update(
        {ours: settings[k] for k, ours in ALIASES.get(family, {}).items() if k in settings}
    )
    with blaming_the_config(folder):
        check_masks(settings)
        FAMILIES[family].read_config(settings)
    return settings


def load_pretrained(name_or_folder: str | os.PathLike[str], *, heads: bool = False) -> nn.Module:
    """One of our own modules, in float32 and eval mode, from a hub name or a folder.

    A published BERT, DistilBERT or RoBERTa comes as the bare encoder or, with `heads`, under the
    heads that it was saved with. `model.origin.labels` has the names of a head's classes.
    """
    folder = locate(name_or_folder, check_config=supported_settings)
    settings = supported_settings(folder)
    has_own_file = (folder / "generation_config.json").exists()
    generation = read_json(folder / "generation_config.json") if has_own_file else dict(settings)
    settings.update({name: x for name, x in generation.items() if name.endswith("token_id")})
    weights = Weights(folder)
    family = FAMILIES[settings["model_type"]]
    build = getattr(family, "build_with_heads", family.build) if heads else family.build
    # On the meta device, no time or memory goes on weights that are about to be replaced.
    with blaming_the_config(folder), torch.device("meta"):
        model = build(settings, weights)
    weights.load_into(model)
    published = settings.get("origin", {}) if family is saved else settings
    origin = read_origin(folder, published)
    remember(model, origin)
    if isinstance(model, LanguageModel | EncoderDecoder):
        found = vars(model)["generation_settings"] = read_generation_settings(
            generation, has_own_file
        )
        if not has_own_file and (kept := found.applied | found.strategy | found.not_built):
            ids = {name: x for name, x in generation.items() if name.endswith("token_id")}
            origin.files["generation_config.json"] = json.dumps(ids | kept).encode()  # for saving
    return model.eval()
