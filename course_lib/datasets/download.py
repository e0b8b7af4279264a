"""Getting a verified data file: from the mirror if there is one, else the cache, else its URL."""

import os
import shutil
from pathlib import Path

import pooch

from course_lib.datasets import newsgroups
from course_lib.datasets.catalogue import Entry, entries
from course_lib.datasets.transfer import retrieve
from course_lib.errors import CourseError, Unavailable


def mirror() -> Path | None:
    """The folder that COURSE_DATA names. With one, no data set is ever downloaded."""
    name = os.environ.get("COURSE_DATA")
    if not name:
        return None
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise CourseError(
            f"COURSE_DATA names '{name}', which is not a folder: correct or unset it."
        )
    return folder


def cache() -> Path:
    return Path(os.environ.get("COURSE_CACHE") or pooch.os_cache("transformers-course"))


def data_folder() -> Path:
    return mirror() or cache()


def fetch(file: str) -> Path:
    """The path of one file of the catalogue, downloaded if need be, and verified."""
    entry, path = entries()[file], data_folder() / file
    if not path.exists():
        if mirror():
            raise Unavailable(
                f"{file} is not in the COURSE_DATA folder: "
                "fill that with `course data fetch --to FOLDER`, or unset COURSE_DATA."
            )
        download(entry, path)
    verify(entry, path)
    return path


def fetch_into(entry: Entry, folder: Path) -> None:
    """Put one file into a mirror or the cache, from a copy on this machine if there is one."""
    target = folder / entry.file
    if not target.exists():
        filling_the_mirror = folder.resolve() == data_folder().resolve()
        if filling_the_mirror:
            download(entry, target)
        else:
            source = fetch(entry.file)
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(target.name + ".partial")
            shutil.copyfile(source, partial)
            partial.replace(target)
    verify(entry, target)


def is_intact(entry: Entry, path: Path) -> bool:
    if entry.sha256 is None:
        return newsgroups.count_posts(path) == entry.rows
    return pooch.file_hash(str(path)) == entry.sha256


def verify(entry: Entry, path: Path) -> None:
    if not is_intact(entry, path):
        raise CourseError(
            f"{path} is corrupt (it is not the catalogue's file): delete it and fetch it again."
        )


def download(entry: Entry, path: Path) -> None:
    """Download one file of the catalogue. Nothing reaches `path` until it is whole."""
    if entry.url and entry.sha256:
        retrieve(entry.url, entry.sha256, path)
    else:
        newsgroups.download(path)
