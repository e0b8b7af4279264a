import gzip
import hashlib
import io
import json
import re
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from course_lib.datasets import download, newsgroups
from course_lib.datasets.catalogue import Entry, entries
from course_lib.errors import CourseError, Unavailable
from course_lib.files import course_root

CONTENT = b"a,b\n1,2\n" * 100


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            body = b"<html>Sign in</html>" if self.path == "/html" else served.content
            self.send_response(404 if self.path == "/gone" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if self.path == "/cut" else body)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.url = 0, f"http://127.0.0.1:{served.server_port}"
        served.content = CONTENT
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


@pytest.fixture
def catalogue(tmp_path, monkeypatch):
    monkeypatch.delenv("COURSE_DATA")
    monkeypatch.setenv("COURSE_CACHE", str(tmp_path / "cache"))

    def offer(url, **changes):
        fields = {"file": "toy/a.csv", "sha256": hashlib.sha256(CONTENT).hexdigest()} | changes
        entry = Entry(dataset="toy", url=url, bytes=1, licence="", citation="", **fields)
        monkeypatch.setattr(download, "entries", lambda: {entry.file: entry})
        return entry

    return offer


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once(server, catalogue):
    catalogue(f"{server.url}/good")
    assert (
        download.fetch("toy/a.csv").read_bytes()
        == download.fetch("toy/a.csv").read_bytes()
        == CONTENT
    )
    assert server.requests == 1


@pytest.mark.parametrize("path", ["html", "cut"])
def test_a_bad_reply_is_an_error_and_caches_nothing(path, server, catalogue, tmp_path):
    catalogue(f"{server.url}/{path}")
    with pytest.raises(CourseError, match="nothing was kept.*COURSE_DATA") as raised:
        download.fetch("toy/a.csv")
    assert not isinstance(raised.value, Unavailable)
    assert files_in(tmp_path) == []


def test_a_dead_link_or_no_network_allows_a_stand_in(server, catalogue):
    catalogue(f"{server.url}/gone")
    with pytest.raises(Unavailable, match="404"):
        download.fetch("toy/a.csv")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        catalogue(f"http://127.0.0.1:{closed.getsockname()[1]}/")
        with pytest.raises(Unavailable, match="ConnectionError"):
            download.fetch("toy/a.csv")


def test_a_mirror_is_filled_then_read_and_never_downloads(server, catalogue, tmp_path, monkeypatch):
    entry, mirror = catalogue(f"{server.url}/good"), tmp_path / "mirror ä"
    download.fetch_into(entry, mirror)
    monkeypatch.setenv("COURSE_DATA", str(mirror))
    assert download.fetch("toy/a.csv") == mirror / "toy" / "a.csv"

    (mirror / "toy" / "a.csv").write_bytes(CONTENT[:-1])
    with pytest.raises(CourseError, match="corrupt") as raised:
        download.fetch("toy/a.csv")
    assert not isinstance(raised.value, Unavailable)

    (mirror / "toy" / "a.csv").unlink()
    with pytest.raises(Unavailable, match="not in the COURSE_DATA folder"):
        download.fetch("toy/a.csv")
    assert server.requests == 1


def test_a_mistyped_mirror_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path / "typo"))
    with pytest.raises(CourseError, match="not a folder"):
        download.fetch("sst2/stsa.binary.dev")


def test_newsgroups_come_through_scikit_learn(catalogue, monkeypatch):
    posts = SimpleNamespace(
        filenames=["x/1", "x/2"], target=[1, 0], data=["é\r\n", "b"], target_names=["g", "h"]
    )
    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", lambda **options: posts)
    catalogue(None, file="news/train.jsonl.gz", sha256=None, rows=2)
    path = download.fetch("news/train.jsonl.gz")
    assert newsgroups.count_posts(path) == 2
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(CourseError, match="corrupt"):
        download.fetch("news/train.jsonl.gz")


def test_every_entry_is_pinned_and_has_a_card():
    for entry in entries().values():
        assert entry.rows or (re.search(r"/[0-9a-f]{40}/", entry.url) and len(entry.sha256) == 64)
        assert (course_root() / "data" / "cards" / f"{entry.dataset}.md").is_file()


def test_newsgroups_come_from_their_own_page_when_scikit_learn_is_refused(
    server, catalogue, monkeypatch, tmp_path
):
    for name in ("train/b/7", "train/a/9", "test/a/1"):
        (tmp_path / f"20news-bydate-{name}").parent.mkdir(parents=True)
        (tmp_path / f"20news-bydate-{name}").write_bytes(b"caf\xe9")
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for folder in tmp_path.glob("20news*"):
            archive.add(folder, folder.name)

    def refuse(**options):
        raise OSError("HTTP Error 403")

    monkeypatch.setattr("sklearn.datasets.fetch_20newsgroups", refuse)
    server.content = content.getvalue()
    monkeypatch.setattr(newsgroups, "ARCHIVE", f"{server.url}/archive")
    entry = catalogue(None, file="news/train.jsonl.gz", sha256=None, rows=2)
    with pytest.raises(CourseError, match="nothing was kept"):
        download.fetch(entry.file)
    monkeypatch.setattr(newsgroups, "ARCHIVE_SHA256", hashlib.sha256(server.content).hexdigest())
    lines = gzip.decompress(download.fetch(entry.file).read_bytes()).splitlines()
    assert json.loads(lines[1]) == {"id": "b/7", "label": 1, "label_name": "b", "text": "café"}
