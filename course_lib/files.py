"""Finding the course's own files, and writing files so that a crash leaves no half of one."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def course_root() -> Path:
    """The folder that holds `notebooks/` and `data/`: the checkout, or the wheel's copy of them."""
    in_checkout = (PACKAGE.parent / "data" / "catalogue.json").is_file()
    return PACKAGE.parent if in_checkout else PACKAGE / "_material"


def absolute_data_folders() -> dict[str, str]:
    """For a kernel's environment: it starts in its notebook's folder, not in ours."""
    names = [name for name in ("COURSE_DATA", "COURSE_CACHE") if os.environ.get(name)]
    return {name: str(Path(os.environ[name]).expanduser().resolve()) for name in names}


def check_writable(folder: Path) -> None:
    """Fail before long work and not after it, without leaving an empty folder behind."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest):
        pass


def first_free(parent: Path, stem: str) -> Path:
    return next(
        path
        for n in count(1)
        if not (path := parent / f"{stem}-{n}").exists() and not path.is_symlink()
    )


def make_first_free(parent: Path, stem: str) -> Path:
    """Make a new numbered folder. Of two processes that try the same one, only one gets it."""
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (path := first_free(parent, stem)).mkdir()
            return path


def walk_files(
    folder: Path, skip: Callable[[Path], bool], above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Yield the files below a folder, in order. Links are followed, unless they form a loop."""
    if folder.resolve() in above:
        return
    for path in sorted(path for path in folder.iterdir() if not skip(path)):
        if path.is_dir():
            yield from walk_files(path, skip, (*above, folder.resolve()))
        elif path.is_file():
            yield path


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(
            content.encode("utf-8", "replace") if isinstance(content, str) else content
        )
        os.replace(partial, path)
    except OSError as error:  # it names the partial file, or none
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
