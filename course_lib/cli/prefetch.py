"""`course data`: what the course downloads, and getting it ahead of time."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from course_lib.datasets.catalogue import checkpoint_megabytes, entries
from course_lib.datasets.download import data_folder, fetch, fetch_into
from course_lib.errors import CourseError, Unavailable
from course_lib.pretrained.hub import find_local, has_model, locate, mirror_path


@dataclass
class Item:
    name: str
    megabytes: float
    present: bool
    licence: str


def inventory() -> list[Item]:
    items: dict[str, Item] = {}
    for entry in entries().values():
        item = items.setdefault(entry.dataset, Item(entry.dataset, 0, True, entry.licence))
        item.megabytes += entry.bytes / 1e6
        item.present &= (data_folder() / entry.file).is_file()
    return list(items.values()) + [
        Item(name, size, find_local(name) is not None, "see its page on the hub")
        for name, size in checkpoint_megabytes().items()
    ]


def prefetch(names: Sequence[str], to: Path | None) -> Iterator[str]:
    """Yields each name when it is ready. One that cannot be had does not stop the others."""
    known = [*dict.fromkeys(entry.dataset for entry in entries().values()), *checkpoint_megabytes()]
    for name in names:
        if name not in known and "/" not in name:
            raise CourseError(f"There is no '{name}' in the catalogue: see `course data list`.")
    failures: dict[str, Unavailable] = {}
    for name in names or known:
        try:
            (fetch_checkpoint if "/" in name else fetch_dataset)(name, to)
        except Unavailable as error:
            failures[name] = error
        else:
            yield name
    if failures:
        raise Unavailable(f"Still missing: {', '.join(failures)}. {next(iter(failures.values()))}")


def fetch_dataset(name: str, to: Path | None) -> None:
    for entry in entries().values():
        if entry.dataset == name and to is not None:
            fetch_into(entry, to)
        elif entry.dataset == name:
            fetch(entry.file)


def fetch_checkpoint(name: str, to: Path | None) -> None:
    if to is not None and has_model(mirror_path(to, name)):
        return
    source = locate(name, tokenizer=True)
    if to is not None:
        target = mirror_path(to, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            shutil.copytree(source, Path(scratch) / "whole", copy_function=shutil.copyfile)
            (Path(scratch) / "whole").rename(target)
