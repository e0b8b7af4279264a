"""`--encoding`, wherever a user's text file is read."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from course_lib.encodings import decode
from course_lib.files import course_root
from course_lib.lecture.checkpoints import random_stand_in
from course_lib.notebooks.io import read_notebook
from tests.grading.toy import rows_of, write_toy

POLISH, FRENCH = "Żółć Łąka Świątek", "Crème brûlée"
FILES = {
    "lm": lambda word: f"{word}\n" * 60,
    "classify": lambda word: "text,label\n" + "".join(f"a {n},{word}\nb {n},x\n" for n in range(4)),
    "forecast": lambda word: f"{word}\n" + "".join(f"{n % 7}.5\n" for n in range(60)),
}


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example("# coding: cp1252\né è")
@example("cafÃ© Ã¼ber")
@example((course_root() / "notebooks/homework/hw1_attention.ipynb").read_text(encoding="utf-8"))
def test_valid_utf8_is_never_taken_for_anything_else(text):
    guesses = []
    assert decode(text.encode(), guesses=guesses) == text and guesses == []


def test_windows_1252_that_is_partly_valid_utf8_by_chance():
    text = "spam,win £50 today\nham,“CAFÉ” opens at nine\n" + "ham,see you at the station\n" * 9
    assert decode(text.encode("cp1252")) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_byte_order_mark_must_be_named(encoding):
    with pytest.raises(ValueError, match=encoding):
        decode(FRENCH.encode(encoding))
    assert decode(FRENCH.encode(encoding), encoding) == FRENCH


@pytest.mark.parametrize("raw", [b"\xef\xbb\xbfcaf\xe9", b"\x81\x8d caf\xe9", b"\xff\xfea\0b"])
def test_no_character_is_replaced(raw):
    with pytest.raises(ValueError):
        decode(raw)


@pytest.mark.parametrize("task", FILES)
def test_training_data(task, course, tmp_path):
    more = {"forecast": ["--horizon", 2]}.get(task, [])
    if task == "classify":
        more = ["--checkpoint", random_stand_in("google-bert/bert-base-uncased").folder]

    def run(word, encoding, *flags):
        (tmp_path / "data").write_bytes(FILES[task](word).encode(encoding))
        options = ["--data", tmp_path / "data", "--steps", 1, "--out", tmp_path, *more]
        status, *printed = course("train", task, *options, *flags)
        return status, "".join(printed)

    status, printed = run(FRENCH, "cp1252")
    assert status == 0 and "read as Windows-1252" in printed and "--encoding" in printed
    assert "--encoding" in run(POLISH, "cp1250")[1]
    status, printed = run(POLISH, "cp1250", "--encoding", "cp1250")
    saved = {"lm": "tokenizer.json", "classify": "classes.json", "forecast": "scale.json"}[task]
    assert status == 0 and "--encoding" not in printed
    assert "Ś" in str(json.loads((tmp_path / saved).read_bytes()))
    assert "cannot be read as utf-8" in run(POLISH, "cp1250", "--encoding", "utf-8")[1]
    assert "'klingon' is no encoding" in run(POLISH, "cp1250", "--encoding", "klingon")[1]


def test_the_roster_and_the_sheets(course, tmp_path):
    toy, out, roster = write_toy(tmp_path), tmp_path / "out", tmp_path / "roster.csv"
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / f"{POLISH}.ipynb").write_bytes((toy / "toy.ipynb").read_bytes())
    grade = ["grade", toy, tmp_path / "in", "--out", out, "--roster", roster]
    roster.write_bytes(f"name\n{POLISH}\n".encode("cp1250"))
    assert "--encoding" in course(*grade, "--out", tmp_path / "guessed")[2]
    for _ in range(2):  # the second run reads our own sheets, which are UTF-8
        assert course(*grade, "--encoding", "cp1250")[0] == 0
        assert [row["student"] for row in rows_of(out / "written.csv")] == [POLISH]
        assert [row["student"] for row in rows_of(out / "gradebook.csv")] == [POLISH]
    roster.write_bytes(f"name\n{FRENCH}\n".encode("cp1252"))
    (out / "overrides.csv").write_bytes(f"student,score\n{FRENCH},3\n".encode("cp1252"))
    error = course(*grade)[2]
    assert all(f"{name}.csv was read as Windows-1252" in error for name in ("roster", "overrides"))


def test_a_notebook_in_windows_1252_is_said_to_be(tmp_path, capsys):
    content = {"cells": [{"cell_type": "markdown", "source": FRENCH}]}
    (tmp_path / "a.ipynb").write_bytes(json.dumps(content, ensure_ascii=False).encode("cp1252"))
    assert read_notebook(tmp_path / "a.ipynb").cells[0].source == FRENCH
    assert "a.ipynb was read as Windows-1252" in capsys.readouterr().err
