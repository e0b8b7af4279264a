"""What a students' repository has been given so far, and its own address."""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from nbformat import NotebookNode

from course_lib.errors import CourseError, check_format
from course_lib.files import write_atomically
from course_lib.notebooks.io import code_cells
from course_lib.notebooks.lectures import all_lectures, code_hash, text_hash

FORMAT = 1
FILE = ".release.json"
ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?/[\w.~/-]+(@[\w./-]+)?", re.ASCII)
# The words may be broken over two lines of a Python string.
EXPLANATION = re.compile(r",? with the[\s\"]+address of the course's repository( for URL)?")
GITHUB = re.compile(r"https?://github\.com/(?P<repository>[^/]+/[^/@]+?)(\.git)?(@(?P<branch>.+))?")
FIRST_USE = re.compile(
    r'^(if find_spec\("course_lib"\)|from course_lib.grading import Checks)', re.MULTILINE
)
IMPORTS = "import os\nfrom importlib.util import find_spec\n\n"
INSTALL_IN_COLAB = """if "COLAB_RELEASE_TAG" in os.environ and find_spec("course_lib") is None:
    get_ipython().run_line_magic("pip", "install -q git+{url}")

"""


@dataclass
class Release:
    lectures: list[str] | None = None  # their numbers; None for all
    url: str | None = None
    files: dict[str, str] = field(default_factory=dict)  # the homework that each came with

    def lecture_files(self) -> list[Path]:
        return [p for p in all_lectures() if self.lectures is None or p.name[:2] in self.lectures]


def read_release(out: Path) -> Release:
    if not (out / FILE).exists():
        return Release()
    try:
        fields = json.loads((out / FILE).read_bytes())
        check_format(fields.pop("format"), FORMAT, out / FILE)
        return Release(**fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CourseError(
            f"{out / FILE} is damaged: delete it, and give --lectures and --url again."
        ) from error


def write_release(out: Path, release: Release) -> None:
    write_atomically(out / FILE, json.dumps({"format": FORMAT} | asdict(release), indent=1))


def lectures_in(out: Path) -> list[str]:
    """Return the numbers of the lectures that a students' repository holds."""
    return [path.name[:2] for path in all_lectures() if (out / "notebooks" / path.name).is_file()]


def extended(release: Release, lectures: str | None, url: str | None) -> Release:
    """Add a stage's lectures and address to what was released before."""
    if url and not ADDRESS.fullmatch(url):
        raise CourseError(
            f"--url '{url}' is no web address: write it like https://host/you/course."
        )
    if lectures is not None:
        chosen = {*(release.lectures or []), *lecture_numbers(lectures)}
        release = replace(release, lectures=None if lectures == "all" else sorted(chosen))
    return replace(release, url=url.rstrip("/") if url else release.url)


def lecture_numbers(text: str) -> list[str]:
    known = [path.name[:2] for path in all_lectures()]
    numbers = []
    for part in [] if text == "all" else text.split(","):
        ends = [end.strip().zfill(2) for end in re.split("[-\u2013]", part) if end.strip()]
        if not 1 <= len(ends) <= 2 or not set(ends) <= set(known) or ends != sorted(ends):
            raise CourseError(
                f"--lectures '{text}' is no list of lectures from {known[0]} to {known[-1]}: write"
                " it like 00-05,08, or give `all`."
            )
        numbers += [number for number in known if ends[0] <= number <= ends[-1]]
    return numbers


def filled_in(text: str, url: str) -> str:
    return EXPLANATION.sub("", text).replace("git+URL", f"git+{url}")


def colab_address(url: str, place: str) -> str | None:
    """Return the link that opens a notebook in Colab, if the repository is on GitHub."""
    if not (found := GITHUB.fullmatch(url)):
        return None
    path = f"{found['repository']}/blob/{found['branch'] or 'HEAD'}/{quote(place)}"
    return f"https://colab.research.google.com/github/{path}"


def with_address(notebook: NotebookNode, url: str | None, place: str = "") -> NotebookNode:
    """Add a link to Colab to a notebook, and code that installs the course there."""
    if url is None:
        return notebook
    stamp = notebook.metadata.get("course", {})
    lines = [f"[Open in Colab]({link})"] if place and (link := colab_address(url, place)) else []
    if "homework" in stamp:
        lines += [f"The course is at <{url}>. Without it, first run `%pip install git+{url}`."]
    for line in lines:
        first = notebook.cells[0]
        first.source += f"\n\n{line}" if first.cell_type == "markdown" else f"\n# {line}"
    for cell in notebook.cells:
        cell.source = filled_in(cell.source, url)
    for cell in code_cells(notebook):
        if found := FIRST_USE.search(cell.source):
            before, after = cell.source[: found.start()], cell.source[found.start() :]
            imports = "" if "import find_spec" in before else IMPORTS
            cell.source = before + imports + INSTALL_IN_COLAB.format(url=url) + after
            break
    fresh = {"code": code_hash(notebook), "blank": text_hash(notebook.cells)}
    stamp.update({name: value for name, value in fresh.items() if name in stamp})
    return notebook
