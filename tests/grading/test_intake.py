import io
import json
import zipfile
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course_lib.errors import CourseError
from course_lib.grading.intake import files
from course_lib.grading.intake.code_answers import find_program
from course_lib.grading.intake.selection import choose
from course_lib.grading.intake.submissions import find_submissions
from course_lib.grading.intake.written_answers import written_answer
from course_lib.grading.release.handout import make_handout
from course_lib.notebooks.io import read_notebook
from tests.grading.toy import solved


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def choices(toy, folder, content):
    (folder / "class.zip").write_bytes(content)
    with ExitStack() as opened:
        return {
            s.student: choose(s, toy) for s in find_submissions(folder / "class.zip", "toy", opened)
        }


@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["s1.ipynb", "s2.IPYNB", "notes.txt", "__MACOSX/._s1.ipynb", ".DS_Store"], ["s1", "s2"]),
        (["toy (1).ipynb"], ["toy (1)"]),
        (["submitted/s1/toy/toy.ipynb", "submitted/s2/toy/toy (1).ipynb"], ["s1", "s2"]),
        (["submitted/s1/toy/toy.ipynb"], ["s1"]),
        (["s1/toy.ipynb", "s1/toy (1).ipynb", "s1/.ipynb_checkpoints/x.ipynb"], ["s1"]),
        (["all/a.ipynb", "all/toy.ipynb", "all/toy_b.ipynb"], ["a", "toy", "toy_b"]),
        (
            ["cs_101_7_x/toy_2027_03_a.ipynb", "cs_101_7_x/toy_2027_03_b.ipynb"],
            ["toy_2027_03_a", "toy_2027_03_b"],
        ),
        (["all/s1/toy.ipynb", "all/s2/toy.pdf"], ["s1", "s2"]),
        (["all/s1.ipynb", "all/s2.ipynb"], ["s1", "s2"]),
        (
            [
                "a_müller_12_901_toy.ipynb",
                "a_müller_12_902_my_1_2_notes.pdf",
                "b_LATE_13_903_toy-1.ipynb",
            ],
            ["a_müller_12", "b_13 late"],
        ),
        (
            ["anon_x7Kq_901_toy.ipynb", "LATE_anon_9aB_902_toy.ipynb"],
            ["anon_9aB late", "anon_x7Kq"],
        ),
        (
            [
                "A B_5_assignsubmission_file/toy.ipynb",
                "A B_6_assignsubmission_file_/x.ipynb",
                "C_7_assignsubmission_file_toy.ipynb",
                "C_7_assignsubmission_onlinetext/a.html",
            ],
            ["A B_5", "A B_6", "C_7"],
        ),
        (["course/A_5_assignsubmission_file/toy.ipynb"], ["A_5"]),
    ],
)
def test_folders_and_zips_give_the_same_class(names, students, tmp_path):
    (tmp_path / "class.zip").write_bytes(zipped(dict.fromkeys(names, "{}")))
    zipfile.ZipFile(tmp_path / "class.zip").extractall(tmp_path / "class")
    for source in ("class", "class.zip"):
        with ExitStack() as opened:
            found = find_submissions(tmp_path / source, "toy", opened)
        assert [each.student + " late" * each.late for each in found] == students


def test_each_kind_of_file_gets_its_outcome(toy, tmp_path):
    good, later = (json.dumps(solved(toy, a=text)) for text in ("first", "second"))
    other = {
        "cells": [{"cell_type": "code", "source": "x = 1"}],
        "metadata": {"course": {"homework": "hw2"}},
    }
    found = choices(
        toy,
        tmp_path,
        zipped(
            {
                "empty/toy.ipynb": "",
                "cut/toy.ipynb": good[:500],
                "conflict/toy.ipynb": good[:1] + "\n<<<<<<< HEAD\n" + good[1:],
                "pdf/toy.pdf": "x",
                "other/toy.ipynb": json.dumps(other),
                "nested/work.zip": zipped({"a/toy.ipynb": good}),
                "clone/work/toy.ipynb": good,
                "clone/z/toy.ipynb": json.dumps(make_handout(toy, [])),
                "clone/lecture.ipynb": json.dumps(other),
                "twice_1_9_toy.ipynb": good,
                "twice_1_10_toy.ipynb": later,
                "../../escapes/toy.ipynb": good,
            }
        ),
    )
    assert {name: c.status for name, c in found.items() if c.notebook is None} == dict.fromkeys(
        ["empty", "cut", "conflict", "pdf"], "unreadable"
    ) | {"other": "wrong homework"}
    assert {
        name: (c.notebook.cells[-1].source, len(c.flags)) for name, c in found.items() if c.notebook
    } == {
        "nested": ("first", 0),
        "clone": ("first", 0),
        "twice_1": ("second", 1),
        "escapes": ("first", 0),
    }
    assert "conflict markers" in found["conflict"].notes[0] and "is hw2" in found["other"].notes[0]
    assert [path.name for path in tmp_path.iterdir()] == ["class.zip"]


def test_a_link_to_the_solutions_is_not_followed(toy, tmp_path):
    (tmp_path / "s.ipynb").symlink_to(toy.folder / "toy.ipynb")
    with ExitStack() as opened:
        assert choose(find_submissions(tmp_path, "toy", opened)[0], toy).status == "unreadable"


def test_the_limits(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 3 * 10**6)
    monkeypatch.setattr(files, "MAX_FILES", 5)
    big = " " * (2 * 10**6)
    assert "is over 1 MB" in choices(toy, tmp_path, zipped({"a.ipynb": big}))["a"].notes[0]
    assert (
        choices(toy, tmp_path, zipped({"a.ipynb": "{}"}, zipfile.ZIP_BZIP2))["a"].status
        == "unreadable"
    )
    for members in ({"a.ipynb": big, "b.ipynb": big}, {f"{n}.ipynb": "" for n in range(6)}):
        with pytest.raises(CourseError, match="grade it in parts"):
            choices(toy, tmp_path, zipped(members))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_notebook_saved_by_another_editor_is_read(encoding, tmp_path):
    content = {"cells": [{"cell_type": "code", "source": ["é = 1\r\n", "x = 2"]}]}
    (tmp_path / "a.ipynb").write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
    assert read_notebook(tmp_path / "a.ipynb").cells[0].source == "é = 1\nx = 2"


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(st.characters(), max_size=9)
    | st.sampled_from(["double", "why", "code", "  x", "def double(", "%%x", "\ud83d", "(" * 300]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["nbgrader", "grade_id", "course", "homework", "data", "text"]),
            inner,
            max_size=2,
        )
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 7),
            st.sampled_from(["id", "source", "cell_type", "metadata", "outputs"]),
            ANY_JSON,
        ),
        max_size=4,
    ),
    metadata=ANY_JSON,
    damage=st.lists(st.tuples(st.integers(-200, 80), st.integers(0, 255)), max_size=2),
    name=st.sampled_from(["s.ipynb", "s/toy.ipynb"])
    | st.text("/\\._1 é\0", max_size=8).map(lambda t: f"s{t}.ipynb"),
)
def test_damage_gives_a_stated_outcome_and_never_a_crash(
    toy, tmp_path_factory, edits, metadata, damage, name
):
    handout = make_handout(toy, [])
    notebook = json.loads(json.dumps(handout)) | {"metadata": metadata}
    for index, field, value in edits:
        notebook["cells"][index][field] = value
    content = bytearray(zipped({name: json.dumps(notebook)}))
    for place, byte in damage:
        content[place] = byte
    try:
        found = choices(toy, tmp_path_factory.getbasetemp(), content)
    except CourseError as error:
        assert "zip" in str(error)
        return
    for choice in found.values():
        assert choice.notebook or choice.notes
        if choice.notebook:
            assert all(
                isinstance(source, str)
                for source in find_program(choice.notebook, ["double"], handout).cells.values()
            )
            written_answer(choice.notebook, "why", handout)
