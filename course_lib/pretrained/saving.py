"""`save_model`, in either format."""

import copy
import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from course_lib.errors import CourseError
from course_lib.models import EncoderDecoder, LanguageModel
from course_lib.pretrained import exporting, saved
from course_lib.pretrained.origin import Origin, origin_of, read_files


def save_model(
    model: nn.Module,
    folder: str | os.PathLike[str],
    format: str = "course",
    *,
    tokenizer: Any = None,
    labels: Sequence[str] | None = None,
) -> None:
    """Save one of the library's models so that `load_pretrained(folder)` rebuilds it.

    With `format="transformers"`, that library's `Auto` classes open the folder too, and adapters
    are merged into the saved weights. The tokenizer and the label names that came with the model
    are saved beside it, unless you give others.
    """
    if format not in ("course", "transformers"):
        raise CourseError(f"There is no format {format!r}: choose 'course' or 'transformers'.")
    model = getattr(model, "_orig_mod", model)  # inside torch.compile's wrapper
    origin = origin_of(model, tokenizer, labels)
    if tokenizer is not None and isinstance(model, LanguageModel | EncoderDecoder):
        model, origin = with_special_tokens(model, origin, tokenizer)
    if format == "transformers":
        exporting.families_for(model)  # its reason is the more useful one
        saved.checked_description(model)
        exporting.export(model, Path(folder), origin)
    else:
        has_its_own = tokenizer is None and read_files(Path(folder))
        saved.write(model, Path(folder), replace(origin, files={}) if has_its_own else origin)


def with_special_tokens(model: Any, origin: Origin, tokenizer: Any) -> tuple[nn.Module, Origin]:
    """Give a shallow copy of the model, and its files, the special tokens of a new tokenizer."""
    ids = {
        f"{k}_token_id": getattr(tokenizer, f"{k}_token_id", None) for k in ("bos", "eos", "pad")
    }
    ids = {name: x for name, x in ids.items() if x is not None and x < model.config.vocab_size}
    if ids.get("eos_token_id") in model.config.end_tokens:  # a chat model may have more of them
        del ids["eos_token_id"]
    model, config = copy.copy(model), model.config
    ends = (ids["eos_token_id"],) if "eos_token_id" in ids else config.end_tokens
    model.config = replace(
        config, end_tokens=ends, pad_token=ids.get("pad_token_id", config.pad_token)
    )
    files = dict(origin.files)
    if stored := files.get("generation_config.json"):
        files["generation_config.json"] = json.dumps(json.loads(stored) | ids, indent=2).encode()
    return model, Origin(origin.settings | ids, files)
