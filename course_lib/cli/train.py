"""`course train`: run a recipe, and save what it made. The same command resumes a stopped run."""

import hashlib
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from course_lib.cli.run_folder import earlier_recipe, earlier_settings, save_results
from course_lib.devices import choose_device
from course_lib.encodings import read_users_file
from course_lib.files import check_writable, make_first_free
from course_lib.notebooks.profiles import check_profile
from course_lib.training import TrainingRun
from course_lib.training.engine import distributed
from course_lib.training.engine.checkpoints import check_same_run
from course_lib.training.recipes.plan import Trained


def train_task(
    task: str,
    data: str | None,
    profile: str,
    device: str,
    seed: int,
    out: Path | None,
    steps: int | None = None,
    accumulate: int | None = None,
    save_seconds: float = 30,
    **options: Any,
) -> tuple[Path, Trained] | None:
    """None on every rank but zero, which alone writes files."""
    check_profile(profile)
    about = {"task": task, "profile": profile, "seed": seed}
    with distributed.process_group(choose_device(device)) as own_device:
        content = distributed.on_rank_zero(lambda: identify(data))
        asked = about | {"data": content, "steps": steps} | options
        folder, settings, kept = distributed.on_rank_zero(lambda: open_folder(out, asked))
        options = {name: settings[name] for name in settings.keys() - {*about, "data", "steps"}}
        recipe = import_module(f"course_lib.training.recipes.{task}")
        run = TrainingRun(folder / "checkpoints", save_seconds, steps, accumulate, settings, kept)
        try:
            trained = recipe.run(data, profile, own_device, seed, training_run=run, **options)
        except BaseException as error:
            if out is None:
                with suppress(OSError):
                    folder.rmdir()  # only if the run left nothing in it
            if isinstance(error, KeyboardInterrupt) and (folder / "checkpoints").exists():
                print(f"To go on, run the same command with --out {folder}", file=sys.stderr)
            raise
        distributed.on_rank_zero(lambda: save_results(folder, trained, about))
        return (folder, trained) if distributed.rank() == 0 else None


def identify(data: str | None) -> str | None:
    """A file by its content, so that a run resumes after a move, and not after an edit."""
    is_file = data is not None and Path(data).is_file()
    if not is_file:
        return data
    content = read_users_file(Path(str(data)))
    if len(content) > 5e6:  # progress bars appear only in a terminal
        print(f"reading {data} ({len(content) / 1e6:.0f} MB)", file=sys.stderr, flush=True)
    return hashlib.sha256(content).hexdigest()


def open_folder(
    out: Path | None, settings: dict[str, Any]
) -> tuple[Path, dict[str, Any], dict[str, Any]]:
    """Return the folder, the run's settings, and the recipe that an unfinished run began with."""
    folder = out or make_first_free(Path("runs"), settings["task"])
    check_writable(folder)
    if (earlier := earlier_settings(folder / "checkpoints")) is None:
        return folder, settings, {}
    if earlier.get("small"):  # in format 1, --target-loss implied it
        settings = settings | {"small": True}
    check_same_run(folder / "checkpoints", earlier, settings)
    model = ", with the small model" if earlier.get("small") else ""
    print(f"resuming from {folder / 'checkpoints'}{model}", file=sys.stderr)
    return folder, settings, earlier_recipe(folder / "checkpoints", earlier)
