import shutil
from pathlib import Path

import pytest


@pytest.fixture(params=["a802712", "9b31ca9"])
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """The files that a release wrote, in the working directory."""
    shutil.unpack_archive(Path(__file__).with_name(f"{release}.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
