"""20 Newsgroups has no pinned URL. It comes through scikit-learn, and is kept as JSON Lines."""

import gzip
import json
import zlib
from pathlib import Path

FIELDS = {"id", "label", "label_name", "text"}


def download(path: Path) -> None:
    """Write the split that `path` is named for: `train.jsonl.gz` or `test.jsonl.gz`."""
    from sklearn.datasets import fetch_20newsgroups

    try:
        posts = fetch_20newsgroups(subset=path.name.split(".")[0], shuffle=False, n_retries=0)
    except OSError as error:
        raise ConnectionError(str(error)) from error
    with gzip.open(path, "wt", encoding="utf-8", newline="\n") as file:
        for name, label, text in zip(posts.filenames, posts.target, posts.data, strict=True):
            group = posts.target_names[label]
            post = {"id": f"{group}/{Path(name).name}", "label": int(label), "label_name": group}
            file.write(json.dumps(post | {"text": text}) + "\n")


def count_posts(path: Path) -> int | None:
    """None if the file is damaged."""
    try:
        with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
            complete = [set(json.loads(line)) == FIELDS for line in file]
    except (OSError, EOFError, zlib.error, ValueError, TypeError):
        return None
    return len(complete) if all(complete) else None
