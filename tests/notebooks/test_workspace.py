import pytest

from course_lib.notebooks import workspace


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "course_root", lambda: tmp_path / "course")

    def publish(content):
        for name in ("01_a.ipynb", "homework/hw1.ipynb"):
            path = tmp_path / "course" / "notebooks" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        workspace.update_workspace(tmp_path / "work")
        return {path.name: path.read_bytes() for path in (tmp_path / "work").rglob("*.ipynb")}

    return publish


def test_untouched_copies_are_refreshed_and_edited_ones_kept(publish, tmp_path):
    publish(b"v1")
    (tmp_path / "work" / "homework" / "hw1.ipynb").write_bytes(b"mine")
    assert publish(b"v1") == {"01_a.ipynb": b"v1", "hw1.ipynb": b"mine"}
    expected = {"01_a.ipynb": b"v2", "hw1.ipynb": b"mine", "hw1.update1.ipynb": b"v2"}
    assert publish(b"v2") == publish(b"v2") == expected
    assert publish(b"v3") == expected | {"01_a.ipynb": b"v3", "hw1.update2.ipynb": b"v3"}


def test_a_damaged_ledger_loses_nothing(publish, tmp_path):
    publish(b"v1")
    (tmp_path / "work" / "01_a.ipynb").write_bytes(b"mine")
    (tmp_path / "work" / workspace.LEDGER).write_bytes(b"{")
    assert publish(b"v2")["01_a.ipynb"] == b"mine"
