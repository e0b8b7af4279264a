"""`course train`: run a recipe, and save what it made."""

import json
import tempfile
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from course_lib.devices import choose_device
from course_lib.files import write_atomically
from course_lib.pretrained import save_model
from course_lib.profiles import check_profile
from course_lib.training.recipes.plan import Trained

FORMAT = 1  # of metrics.json


def train_task(
    task: str,
    data: str | None,
    profile: str,
    device: str,
    seed: int,
    out: Path | None,
    **options: Any,
) -> tuple[Path, Trained]:
    check_profile(profile)
    out = out or next(p for n in count(1) if not (p := Path("runs") / f"{task}-{n}").exists())
    check_writable(out)
    trained = import_module(f"course_lib.training.recipes.{task}").run(
        data, profile, choose_device(device), seed, **options
    )
    save_model(trained.model, out)
    about = {"format": FORMAT, "task": task, "profile": profile, "seed": seed}
    files = trained.files | {"metrics.json": json.dumps(about | trained.metrics, indent=1) + "\n"}
    for name, content in files.items():
        write_atomically(out / name, content)
    return out, trained


def check_writable(folder: Path) -> None:
    """Fail before the training and not after it, without leaving an empty folder behind."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest):
        pass
