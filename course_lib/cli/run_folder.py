"""The output folder of `course train`: an unfinished run in it, and the finished model."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError, check_format
from course_lib.files import make_first_free, write_atomically
from course_lib.pretrained import hub, origin, save_model
from course_lib.pretrained.reading import read_json
from course_lib.settings import read_toml
from course_lib.training.engine import checkpoints
from course_lib.training.recipes.plan import Trained

FORMAT = 1  # of metrics.json
CHECKPOINTS = "model-*.safetensors"
# What belongs to an earlier model, and would be wrong beside a new one.
MODEL_FILES = (
    *hub.FILES,
    *origin.FILES,
    "classes.json",
    "scale.json",
    "backtest.csv",
    "comparison.csv",
    "forecast.csv",
    "forecast.png",
)


def earlier_settings(folder: Path) -> dict[str, Any] | None:
    """What the unfinished run in this folder of checkpoints was started with, if there is one."""
    paths = sorted(folder.glob(CHECKPOINTS))
    for path in paths:
        _, metadata = checkpoints.read_checkpoint(path)
        if "settings" in metadata:
            return json.loads(metadata["settings"])
    if not paths:
        return None
    if not (folder / "run.json").exists():
        raise CourseError(
            f"{folder} has checkpoints but no run.json, so their settings are unknown: restore that"
            " file, or delete the folder to start afresh."
        )
    settings = read_json(folder / "run.json")
    check_format(settings.pop("format", None), checkpoints.FORMAT, folder / "run.json")
    if settings.get("task") == "lm":  # format 1 chose the small model by the target
        small = settings.get("profile") == "laptop" and (settings.get("target_loss") or 0) >= 1.88
        settings.setdefault("small", small)
    return settings


def earlier_recipe(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe that the unfinished run in this folder of checkpoints began with."""
    _, metadata = checkpoints.read_checkpoint(max(folder.glob(CHECKPOINTS)))
    if "recipe" in metadata:
        return json.loads(metadata["recipe"])
    recipes = read_toml(Path(__file__).with_name("format_2_recipes.toml"))
    profile = "small" if settings.get("small") else settings.get("profile")
    return recipes.get(settings.get("task", ""), {}).get(profile, {})


def move_aside(folder: Path, names: list[str]) -> list[str]:
    """Make room for these files, keeping an earlier model whole. Returns what to tell the user."""
    patterns = [*names, *(MODEL_FILES if any(folder.glob("model*.safetensors")) else ())]
    paths = sorted({path for pattern in patterns for path in folder.glob(pattern)})
    if not paths:
        return []
    aside = make_first_free(folder, "replaced")
    for path in paths:
        path.rename(aside / path.name)
    return [f"The earlier {', '.join(path.name for path in paths)} moved to {aside}."]


def save_results(folder: Path, trained: Trained, about: dict[str, Any]) -> None:
    metrics = {"format": FORMAT} | about | trained.metrics
    files = trained.files | {"metrics.json": json.dumps(metrics, indent=1) + "\n"}
    trained.notes += move_aside(folder, ["config.json", "model.safetensors", *files])
    save_model(trained.model, folder)
    for name, content in files.items():
        write_atomically(folder / name, content)
    ours = folder / "checkpoints"
    for pattern in (CHECKPOINTS, ".*.partial", "run.json"):
        for path in list(ours.glob(pattern)):
            path.unlink()
    with suppress(OSError):  # it may hold files of the user's
        ours.rmdir()
