"""`course exam`, as an instructor uses it."""

import base64
import html
import io
import re
import shlex
import zipfile
from xml.etree import ElementTree

import pytest

from course_lib.cli import main
from course_lib.exams import Choice, Number
from course_lib.exams.bank import bank_folders, read_bank
from course_lib.exams.drawing import choose_questions, draw_versions
from course_lib.files import course_root

BANK = read_bank(bank_folders([]))
PRIVATE = r"""
from course_lib.exams import Choice, Number, Problem, Written, question

@question(minutes=3)
def matrix(rng):
    n = rng.randint(2, 900)
    text = rf"<pad> is a token. $$\begin{{pmatrix}} {n} \\ 0 \end{{pmatrix}}$$"
    return Problem(text, [Number("What is the first entry, over 7?", n / 7, 2, 2)], "HIDDEN")

@question(minutes=3)
def zero(rng):
    return Problem("Nothing is drawn.", [Number("What is 1 - 1?", 0)], "HIDDEN")

@question(minutes=3)
def pick(rng):
    return Problem("Choose.", [Choice("Which?", "$a_{1}$", ["b", "c", "d"], 3)], "HIDDEN")

@question(minutes=3)
def essay(rng):
    return Problem("Think.", [Written("Explain.", ["HIDDEN RUBRIC"])], "HIDDEN")
"""


@pytest.fixture
def exam(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "01_mine.py").write_text(PRIVATE, encoding="utf-8")

    def run(*arguments, out="out"):
        status = main(["exam", "--no-pdf", "--out", out, *arguments])
        files = {path.name: path.read_bytes() for path in (tmp_path / out).glob("*")}
        return status, files, capsys.readouterr()

    return run


def shown(page):
    return page.decode().split("<script>")[0]


def test_each_version_has_a_paper_and_a_key_with_the_same_questions(exam):
    status, files, said = exam("--lectures", "01-07", "--versions", "3", "--name", "Mid <term>")
    assert status == 0
    assert sorted(files) == sorted(f"mid-term-{v}{k}.html" for v in "ABC" for k in ("", "-key"))
    names = re.search(r"questions: (.*)", said.out)[1].split(",")
    assert {BANK[name].lecture for name in names} == {f"0{n}" for n in range(1, 8)}
    assert 57 < sum(BANK[name].minutes for name in names) <= 60
    keys = [shown(files[f"mid-term-{version}-key.html"]) for version in "ABC"]
    assert all(re.findall(r'class="name"><code>(\w+)', key) == names for key in keys)
    assert "Mid &lt;term&gt;" in keys[0] and "<term>" not in keys[0]
    sections = [re.findall(r"<section>.*?</section>", key, re.DOTALL) for key in keys]
    assert all(len(set(versions)) == 3 for versions in zip(*sections, strict=True))


def test_a_paper_has_no_answer_and_its_key_has_them(exam):
    _, files, _ = exam(
        "--bank", "private", "--questions", "matrix,pick,essay,draw_a_sliding_window"
    )
    paper, key = shown(files["exam-A.html"]), shown(files["exam-A-key.html"])
    assert "HIDDEN" not in paper and key.count("HIDDEN") == 4
    assert set(re.findall(r'class="box">(.*?)<', paper)) == {""} and "<td>×" not in paper
    entry = int(re.search(r"pmatrix} (\d+) \\\\ 0", paper)[1])
    number, letter, _ = re.findall(r'class="box">(.*?)<', key)
    assert number == f"{entry / 7:.2f}" and "<td>×" in key and "&lt;pad&gt;" in paper
    assert "a_{1}" in re.findall(r"<li>(.*?)</li>", paper)["ABCD".index(letter)]
    assert key.count("can be learned by heart") == 2


@pytest.mark.parametrize("form", ["paper", "moodle", "qti"])
def test_the_secret_and_the_name_decide_the_content(exam, monkeypatch, form):
    options = ["--questions", "rope_by_hand,baselines_from_a_chart", "--versions", "1"]
    options += ["--format", form]
    first = exam(*options)[1]
    assert exam(*options, out="again")[1] == first
    monkeypatch.setenv("COURSE_SECRET", "another")
    assert not set(exam(*options, out="secret")[1].values()) & set(first.values())


def test_a_resit_gets_other_numbers(exam):
    pages = [exam("--questions", "rope_by_hand", "--name", name, out=name)[1] for name in "XY"]
    first, second = (shown(p[f"{n}-A.html"]) for p, n in zip(pages, "xy", strict=True))
    assert first.split("<section>")[1] != second.split("<section>")[1]


def test_drawing_again_leaves_no_old_version_and_keeps_other_files(exam, tmp_path):
    exam("--questions", "rope_by_hand", "--versions", "3")
    for name in ("exam-A.pdf", "exam-D.html", "notes.txt"):
        (tmp_path / "out" / name).write_text("old", encoding="utf-8")
    _, files, _ = exam("--questions", "alibi_by_hand", "--versions", "1")
    assert sorted(files) == ["exam-A-key.html", "exam-A.html", "exam-D.html", "notes.txt"]


def test_the_right_option_has_every_rank():
    versions = draw_versions(BANK["shape_of_a_product"], "seed", 26)
    assert {problem.parts[0].letter for problem in versions} == set("ABCD")


@pytest.mark.parametrize("minutes", [3, 10, 45, 120])
def test_the_questions_fill_the_time_and_do_not_exceed_it(minutes):
    for seed in range(20):
        chosen = choose_questions(list(BANK.values()), minutes, str(seed))
        assert minutes - 3 < sum(question.minutes for question in chosen) <= minutes
        assert len(set(chosen)) == len(chosen)


@pytest.mark.parametrize(
    ("value", "decimals", "answer"),
    [(0.125, 2, "0.13"), (-0.125, 2, "-0.13"), (-0.001, 2, "0.00"), (2.9999999, 0, "3")],
)
def test_answers_are_rounded_as_by_hand(value, decimals, answer):
    assert Number("", value, decimals=decimals).answer == answer


def test_a_wrong_option_cannot_equal_the_right_one():
    with pytest.raises(ValueError, match="two options are the same"):
        Choice("", "4", ["3", "4"])


MINE = ["--bank", "private", "--questions", "matrix,zero,pick,essay,baselines_from_a_chart"]


def test_moodle_gets_a_category_of_draws_for_each_question(exam):
    _, files, said = exam(*MINE, "--format", "moodle", "--name", "A/B")
    assert "Left out essay" in said.out
    quiz = ElementTree.fromstring(files["a-b-moodle.xml"])
    kinds = ["numerical"] * 10, ["numerical"], ["multichoice"], ["cloze"] * 10
    assert [q.get("type") for q in quiz] == [k for group in kinds for k in ["category", *group]]
    assert quiz[0].findtext("category/text") == "$course$/top/A//B/01 matrix"

    entry = int(re.search(r"pmatrix} (\d+) \\\\ 0", quiz[1].findtext("questiontext/text"))[1])
    assert quiz[1].findtext("answer[@fraction='100']/text") == f"{entry / 7:.2f}"
    assert (quiz[1].findtext("answer/tolerance"), quiz[1].findtext("defaultgrade")) == (
        "0.015",
        "2",
    )

    choice = quiz.find("question[@type='multichoice']")
    assert choice.findtext("single") == "true"
    assert sorted(a.get("fraction") for a in choice.iter("answer")) == ["0", "0", "0", "100"]
    assert r"\(a_{1}\)" in choice.findtext("answer[@fraction='100']/text")

    text = quiz[-1].find("questiontext")
    assert re.findall(r"\{(\d):NUMERICAL:=\d+\.\d\d:0\.015\}", text.findtext("text")) == ["1", "2"]
    assert f"@@PLUGINFILE@@/{text.find('file').get('name')}" in text.findtext("text")
    assert base64.b64decode(text.findtext("file")).startswith(b"\x89PNG")


def qti_groups(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    (name,) = [n for n in archive.namelist() if re.fullmatch(r"(\w+)/\1\.xml", n)]
    root = ElementTree.fromstring(archive.read(name))
    return archive, root.findall(".//{*}section/{*}section")


def test_canvas_gets_a_group_of_draws_for_each_part(exam):
    _, files, said = exam(*MINE, "--format", "qti")
    assert "Left out essay" in said.out and "with 9 points" in said.out
    archive, groups = qti_groups(files["exam-qti.zip"])
    assert [len(group.findall("{*}item")) for group in groups] == [10, 1, 1, 10, 10]
    assert [g.findtext(".//{*}points_per_item") for g in groups] == ["2", "1", "3", "1", "2"]
    text = groups[0].findtext(".//{*}mattext")
    entry = int(re.search(r"pmatrix} (\d+) \\\\ 0", html.unescape(text))[1])
    low, high = (float(groups[0].findtext(f".//{{*}}var{end}")) for end in ("gte", "lte"))
    assert low < entry / 7 < high < low + 0.031 and "&lt;pad&gt;" in text
    assert (
        re.search(r"images/\w+\.png", groups[3].findtext(".//{*}mattext"))[0] in archive.namelist()
    )
    (meta,) = [name for name in archive.namelist() if name.endswith("assessment_meta.xml")]
    assert b"<show_correct_answers>false" in archive.read(meta)


def test_the_whole_bank_can_be_exported(exam):
    options = ["--questions", ",".join(BANK), "--versions", "2", "--format"]
    exam(*options, "moodle")
    _, files, _ = exam(*options, "qti")
    texts = [
        t.text
        for t in ElementTree.fromstring(files["exam-moodle.xml"]).findall("*/questiontext/text")
    ]
    for group in qti_groups(files["exam-qti.zip"])[1]:
        texts += [text.text for text in group.findall(".//{*}mattext")]
    assert len(texts) > 4 * len(BANK) and max(map(len, texts)) < 16_384  # Canvas drops longer ones
    assert [text for text in texts if re.search(r"\$|```|\| ---", text)] == []


def test_the_guides_commands_and_question_work(exam, tmp_path):
    guide = (course_root() / "docs" / "exams.md").read_text(encoding="utf-8")
    name, source = re.search(r"```python (\S+)\n(.*?)```", guide, re.DOTALL).groups()
    (tmp_path / name).write_text(source, encoding="utf-8")
    commands = re.findall(r"^course exam (.*) --out", guide, re.MULTILINE)
    assert [exam(*shlex.split(command))[0] for command in commands] == [0] * 4
    assert "size_of_an_embedding" in exam("--bank", "private", "--list", "--lectures", "5")[2].out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--lectures or --questions"),
        (["--lectures", "01-77"], "no list of lectures"),
        (["--lectures", "01", "--minutes", "2"], "raise --minutes"),
        (["--lectures", "01", "--versions", "27"], "at most 26"),
        (["--lectures", "01", "--name", " "], "--name must"),
        (["--lectures", "01", "--bank", "nowhere"], "is no folder"),
        (["--lectures", "01", "--instructions", "absent.md"], "absent.md"),
        (["--questions", "rope_by_hnd"], "did you mean rope_by_hand"),
        (["--questions", "rope_by_hand,rope_by_hand"], "twice"),
        (["--questions", "rope_by_hand", "--minutes", "3"], "take 6 minutes"),
        (["--bank", "private", "--questions", "essay", "--format", "qti"], "A person must mark"),
    ],
)
def test_a_mistake_gets_one_line_and_no_files(exam, arguments, cause):
    status, files, said = exam(*arguments)
    assert (status, files, said.err.count("\n")) == (2, {}, 1) and cause in said.err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("n / 7, 2, 2", "n + 0.5", "line 8, raised ValueError (the answer"),
        ("n / 7, 2, 2", "n, n", "differ in their parts or points"),
        ("def zero", "def rope_by_hand", "repeats the question rope_by_hand"),
        ("def zero(rng):", "def zero(rng)", "SyntaxError"),
        ("@question(minutes=3)\n", "", "has no question"),
    ],
)
def test_a_mistake_in_a_question_is_named(exam, tmp_path, old, new, cause):
    (tmp_path / "private" / "01_mine.py").write_text(PRIVATE.replace(old, new), encoding="utf-8")
    status, files, said = exam("--bank", "private", "--questions", "matrix")
    assert (status, files, said.err.count("\n")) == (2, {}, 1) and cause in said.err


def test_keys_are_not_written_into_a_students_repository(exam, tmp_path):
    (tmp_path / ".release.json").write_text("{}", encoding="utf-8")
    status, files, said = exam("--lectures", "01")
    assert (status, files) == (2, {}) and "students' repository" in said.err
