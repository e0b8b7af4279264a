"""The grader's temporary folder, which does not outlive a grader that was killed."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK, OWNED = "grading-", "lock", "owned"


class TemporaryFolder:
    def __init__(self) -> None:
        remove_abandoned()
        self.name = tempfile.mkdtemp(prefix=PREFIX)
        self.lock = FileLock(Path(self.name, LOCK), thread_local=False)
        self.lock.acquire()
        Path(self.name, OWNED).touch()  # only now may another grader try the lock

    def cleanup(self) -> None:
        self.lock.release()
        shutil.rmtree(self.name, ignore_errors=True)


def remove_abandoned() -> None:
    """Delete the temporary folders of graders that died, which no longer hold their locks."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):  # also raised while its owner holds the lock
            if not folder.is_symlink() and (folder / OWNED).exists():
                with FileLock(folder / LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
