import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """The files that commit a802712 wrote, in the working directory."""
    shutil.unpack_archive(Path(__file__).with_name("a802712.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
