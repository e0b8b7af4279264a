"""Providing what a homework needs: its limits, and a copy of its files for student code."""

import hashlib
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open

from course_lib.errors import CourseError, Unavailable
from course_lib.grading.execution.limits import Limits
from course_lib.grading.questions.config import FILE, HomeworkConfig
from course_lib.grading.questions.homework import Homework

UNPINNED = "0" * 40  # the hub's cache names each copy of a model for a commit
SHA256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class Resources:
    """Each file's place on this machine, by its name."""

    files: dict[str, Path] = field(default_factory=dict)
    data: dict[str, Path] = field(default_factory=dict)
    checkpoints: dict[str, dict[str, Path]] = field(default_factory=dict)
    digest: str = ""

    def as_mirror(self) -> dict[str, Path]:
        """Return the data sets and checkpoints by their paths under COURSE_DATA."""
        return self.data | {
            f"checkpoints/{model.replace('/', '--')}/{name}": path
            for model, files in self.checkpoints.items()
            for name, path in files.items()
        }


def fetch(config: HomeworkConfig, folder: Path) -> Resources:
    """Find or download the homework's files, data sets and checkpoints, and verify them."""
    files = {name: folder / name for name in config.files}
    if absent := [name for name, path in files.items() if not path.is_file()]:
        raise CourseError(
            f"The homework needs {absent[0]}, which is not in {folder}: copy it there."
        )
    try:
        data = {
            name: path for dataset in config.datasets for name, path in data_files(dataset).items()
        }
        checkpoints = {name: checkpoint_files(name) for name in config.checkpoints}
    except Unavailable as error:
        raise Unavailable(f"{FILE} names something that cannot be had. {error}") from error
    resources, hashes = Resources(files, data, checkpoints), hashlib.sha256()
    for name, path in sorted((files | resources.as_mirror()).items()):
        with open(path, "rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        # The hub's cache names each large file for its hash.
        if (
            path.is_symlink()
            and SHA256.fullmatch(expected := path.resolve().name)
            and found != expected
        ):
            raise CourseError(
                f"{path.resolve()} is corrupt: delete it, and it is downloaded again."
            )
        hashes.update(f"{name} {found}".encode())
    return Resources(files, data, checkpoints, hashes.hexdigest())


def data_files(dataset: str) -> dict[str, Path]:
    from course_lib.datasets import catalogue, download

    entries = catalogue.entries().values()
    if not (names := [entry.file for entry in entries if entry.dataset == dataset]):
        known = ", ".join(dict.fromkeys(entry.dataset for entry in entries))
        raise CourseError(f"In {FILE}, datasets has '{dataset}': choose from {known}.")
    return {name: download.fetch(name) for name in names}


def checkpoint_files(name: str) -> dict[str, Path]:
    """Find or download a checkpoint, and return its files by name."""
    from course_lib.pretrained import hub

    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name) or Path(name).is_dir():
        raise CourseError(
            f"In {FILE}, checkpoints has '{name}': give a hub name such as owner/model, and list a"
            " folder of your own under files."
        )
    try:
        folder: Path | None = hub.locate(name, tokenizer=True)
    except Unavailable:
        if (folder := hub.find_local(name)) is None:  # a forecaster has no tokenizer
            raise
    if folder is None or not hub.has_model(folder):
        raise Unavailable(f"{name} has no weights in safetensors: choose a model that has.")
    files = {path.name: path for pattern in hub.FILES for path in folder.glob(pattern)}
    for path in (path for path in files.values() if path.suffix == ".safetensors"):
        try:
            safe_open(path, "pt")
        except SafetensorError as error:
            raise CourseError(f"{path} is corrupt: delete it and fetch it again.") from error
    return files


def copy_for_kernels(resources: Resources, root: Path) -> None:
    """Copy the resources to `root`, so that even without a jail no student can change them.

    Checkpoints are laid out as the hub's cache, where transformers finds them too.
    """
    from course_lib.datasets.catalogue import pinned_revision

    places = {f"files/{name}": path for name, path in resources.files.items()}
    places |= {f"data/{name}": path for name, path in resources.data.items()}
    (root / "data").mkdir(parents=True)
    for model, files in resources.checkpoints.items():
        home = f"hub/models--{model.replace('/', '--')}"
        revision = pinned_revision(model) or UNPINNED
        places |= {f"{home}/snapshots/{revision}/{name}": path for name, path in files.items()}
        (root / home / "refs").mkdir(parents=True, exist_ok=True)
        (root / home / "refs/main").write_text(revision, encoding="utf-8")
    for place, path in places.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, root / place)


def limits_for(config: HomeworkConfig, question_seconds: int, **chosen: int | None) -> Limits:
    """Combine the defaults, homework.toml and the `chosen` flags, which win, into the limits."""
    declared = {"cell_seconds": config.cell_seconds, "memory_mb": config.memory_mb}
    given = {
        name: value for values in (declared, chosen) for name, value in values.items() if value
    }
    enough = question_seconds + 4 * (config.cell_seconds or 0)
    return Limits(**{"submission_seconds": max(Limits.submission_seconds, enough)} | given)


def limits_of(homework: Homework, **chosen: int | None) -> Limits:
    return limits_for(homework.config, sum(each.seconds for each in homework.questions), **chosen)
