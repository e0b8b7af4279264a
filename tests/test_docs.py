"""The commands, the code and the links in the README and the docs."""

import ast
import math
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from importlib import import_module
from pathlib import Path

import pytest

from course_lib.cli.parser import build_parser
from course_lib.datasets import images, translation
from course_lib.files import course_root
from course_lib.grading.questions.config import checked
from course_lib.lecture.checkpoints import random_stand_in
from course_lib.training.recipes import classify, translate, vit

ROOT = course_root()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(?:python start\.py|course)(?: --torch \w+)?(?: |$)(.*)")

# These are parsed here, and run by the test named beside them.
RUN_ELSEWHERE = {
    "": "test_project.py, since it opens JupyterLab and waits",
    "test": "this very run",
    "test --quick": "a part of this very run",
    "mark marks": "web/test_marking.py",
    "export --out site": "web/test_export.py",
    "run 05 --strict --out notebooks": "the weekly job, since it needs the laptop profile",
}


def blocks(page):
    return re.findall(r"^```(.*?)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def arguments_of(line):
    found = COMMAND.match(line)
    return shlex.split(found[1], comments=True) if found else None


@pytest.fixture
def readers_files(tmp_path, monkeypatch, course):
    """The files that the pages suppose their reader to have, and stand-ins for downloads."""
    (tmp_path / "course").mkdir()
    monkeypatch.chdir(tmp_path / "course")
    files = {
        "my_book.txt": "Once upon a time there was a book.\n" * 40,
        "reviews.csv": "text,label\n"
        + "".join(f"{word} film {n},{word}\n" for n in range(20) for word in ("good", "bad")),
        "sales.csv": "sales\n" + "".join(f"{10 + math.sin(n):.3f}\n" for n in range(400)),
        "export.csv": "name\nstudent\n",
    }
    for name, content in files.items():
        (tmp_path / "course" / name).write_text(content, encoding="utf-8")
    monkeypatch.setattr(translate, "multi30k", translation.grammar)
    monkeypatch.setattr(vit, "fashion_mnist", images.digits)
    bert = random_stand_in("google-bert/bert-base-uncased").folder
    monkeypatch.setitem(classify.PLANS, "smoke", (str(bert), 5e-4))
    assert course("init", "work")[0] == 0
    with zipfile.ZipFile("submissions.zip", "w") as archive:
        archive.write("work/homework/hw1_attention.ipynb", "student/hw1_attention.ipynb")


def try_notebook_diff(setting):
    """With the setting, `git diff` shows a notebook's changed line, and not its JSON."""
    notebook = Path("work/00_start_here.ipynb")
    Path(".gitattributes").write_bytes((ROOT / ".gitattributes").read_bytes())
    setting = setting.replace(".venv/bin", Path(sys.executable).parent.as_posix())
    for command in ("git init -q", setting, f"git add {notebook.as_posix()}"):
        subprocess.run(shlex.split(command), check=True)
    notebook.write_bytes(notebook.read_bytes().replace(b"seed = 0", b"seed = 77"))
    shown = subprocess.run(["git", "diff"], capture_output=True, check=True).stdout
    assert b"seed = 77" in shown and b'"seed = 77' not in shown


def prose_commands(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    return list(filter(None, map(arguments_of, re.findall(r"`([^`\n]+)`", prose))))


def links(page):
    return re.findall(r"\]\(([^):#]+)#?([\w-]*)\)", page.read_text(encoding="utf-8"))


def each_page_with(parts, but=()):
    pages = [page for page in PAGES if parts(page) and page.name not in but]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


TESTED_ELSEWHERE = [
    "audit.md",
    "exams.md",
    "grading-reference.md",
    "own-homework.md",
    "own-lecture.md",
]


@each_page_with(blocks, but=TESTED_ELSEWHERE)
def test_the_blocks_of_a_page_run_in_order(page, course, readers_files):
    for language, block in blocks(page):
        if language == "python":
            exec(block, {})
            continue
        if language in ("py", "toml"):  # parts of examples/topics, which has its own test
            assert ast.parse(block) if language == "py" else checked(tomllib.loads(block), page)
            continue
        for line in block.splitlines():
            arguments = arguments_of(line)
            if line.startswith("git config diff."):
                try_notebook_diff(line)
            elif arguments is None:
                script = re.match(r"python (benchmarks/\w+\.py)", line)  # no timing is a test
                assert script, f"nothing runs `{line}`"
                subprocess.run([sys.executable, ROOT / script[1], "--help"], check=True)
            elif " ".join(arguments) in RUN_ELSEWHERE:
                build_parser().parse_args(arguments or ["lab"])
            else:
                status, printed, error = course(*arguments)
                unsolved = arguments[0] == "check" and "Visible checks: 0 of" in printed
                assert status == 0 or unsolved, f"{line}: {error}"


@each_page_with(prose_commands)
def test_commands_and_flags_in_the_prose_exist(page, capsys):
    for arguments in prose_commands(page):
        depth = 2 if arguments[0] in ("train", "data") else 1
        with pytest.raises(SystemExit):
            build_parser().parse_args([*arguments[:depth], "--help"])
        usage = capsys.readouterr().out
        assert all(word in usage for word in arguments if word.startswith("--")), arguments


@each_page_with(links)
def test_links_lead_somewhere(page):
    for target, section in links(page):
        assert (page.parent / target).exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.M)
            assert section in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_listed_public_names_are_those_of_each_module():
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(course_lib[\w.]*)` \| (.*) \|$", page, re.MULTILINE)
    assert len(rows) >= 10
    for module, names in rows:
        assert set(re.findall(r"`(\w+)`", names)) == set(import_module(module).__all__), module
