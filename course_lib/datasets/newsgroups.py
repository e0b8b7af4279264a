"""20 Newsgroups comes through scikit-learn, or else from its own page. It is kept as JSON Lines."""

import gzip
import json
import tarfile
import tempfile
import zlib
from pathlib import Path

from course_lib.datasets.transfer import retrieve
from course_lib.files import write_atomically

FIELDS = {"id", "label", "label_name", "text"}
ARCHIVE = "http://qwone.com/~jason/20Newsgroups/20news-bydate.tar.gz"
ARCHIVE_SHA256 = "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610"


def download(path: Path) -> None:
    """Write the split that `path` is named for: `train.jsonl.gz` or `test.jsonl.gz`."""
    split = path.name.split(".")[0]
    try:
        posts = from_scikit_learn(split)
    except OSError:  # its host often refuses
        posts = from_archive(split)
    groups = sorted({name.split("/")[0] for name in posts})
    lines = []
    for name, text in posts.items():
        group = name.split("/")[0]
        post = {"id": name, "label": groups.index(group), "label_name": group, "text": text}
        lines.append(json.dumps(post) + "\n")
    write_atomically(path, gzip.compress("".join(lines).encode()))


def from_scikit_learn(split: str) -> dict[str, str]:
    from sklearn.datasets import fetch_20newsgroups

    posts = fetch_20newsgroups(subset=split, shuffle=False, n_retries=0)
    rows = zip(posts.filenames, posts.target, posts.data, strict=True)
    return {f"{posts.target_names[label]}/{Path(name).name}": text for name, label, text in rows}


def from_archive(split: str) -> dict[str, str]:
    folder, posts = f"20news-bydate-{split}/", {}
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "20newsgroups" / "20news-bydate.tar.gz"
        retrieve(ARCHIVE, ARCHIVE_SHA256, path)
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.startswith(folder) and (file := archive.extractfile(member)):
                    posts[member.name.removeprefix(folder)] = file.read().decode("latin-1")
    return posts


def count_posts(path: Path) -> int | None:
    """None if the file is damaged."""
    try:
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
            complete = [set(json.loads(line)) == FIELDS for line in file]
    except (OSError, EOFError, zlib.error, ValueError, TypeError):
        return None
    return len(complete) if all(complete) else None
