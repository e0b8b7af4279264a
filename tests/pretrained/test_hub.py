"""Downloads, from a hub on this machine."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import HfApi

from course_lib.datasets.catalogue import pinned_revision
from course_lib.errors import Unavailable
from course_lib.files import course_root
from course_lib.lecture.checkpoints import CHRONOS, FAMILY
from course_lib.pretrained import hub


@pytest.fixture
def statuses(monkeypatch, tmp_path):
    """The hub's answer for each revision. A download only says which revision it was given."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            revision = self.path.partition("/revision/")[2].partition("?")[0] or "main"
            if answers.get(revision) == "silent":
                return time.sleep(1)
            self.send_response(answers.get(revision, 404))
            self.end_headers()
            self.wfile.write(b'{"id": "a/b"}')

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        api = HfApi(endpoint=f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr("huggingface_hub.model_info", api.model_info)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(
            "huggingface_hub.snapshot_download", lambda name, revision, **_: revision or "main"
        )
        monkeypatch.delenv("COURSE_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield answers
        server.shutdown()


def test_every_checkpoint_of_a_lecture_or_a_homework_is_pinned():
    texts = [path.read_text("utf-8") for path in course_root().glob("instructor/*/homework.toml")]
    for name in [*FAMILY, CHRONOS, *re.findall(r'"([\w-]+/[\w.-]+)"', "".join(texts))]:
        assert re.fullmatch("[0-9a-f]{40}", pinned_revision(name)), name


def test_only_the_pinned_revision_is_downloaded(statuses):
    statuses["main"] = 200
    with pytest.raises(Unavailable, match=f"{pinned_revision(CHRONOS)}.*404"):
        hub.locate(CHRONOS)
    statuses[pinned_revision(CHRONOS)] = 200
    assert hub.locate(CHRONOS).name == pinned_revision(CHRONOS)


def test_another_cached_revision_does_not_replace_the_pinned_one(statuses, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached = tmp_path / f"models--{CHRONOS.replace('/', '--')}"
    (cached / "snapshots" / ("0" * 40)).mkdir(parents=True)
    for file in ("config.json", "model.safetensors"):
        (cached / "snapshots" / ("0" * 40) / file).touch()
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("0" * 40, encoding="utf-8")
    with pytest.raises(Unavailable, match=pinned_revision(CHRONOS)):
        hub.locate(CHRONOS)
    (cached / "snapshots" / ("0" * 40)).rename(cached / "snapshots" / pinned_revision(CHRONOS))
    assert hub.locate(CHRONOS).name == pinned_revision(CHRONOS)


def test_a_hub_that_does_not_answer_is_given_up(statuses, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 0.05)
    statuses[pinned_revision(CHRONOS)] = "silent"
    with pytest.raises(Unavailable, match="Timeout"):
        hub.download(CHRONOS)


@pytest.mark.parametrize(("status", "remedy"), [(403, "refuses"), (429, "Wait"), (503, "later")])
def test_a_refusal_is_said_without_retrying(status, remedy, statuses):
    statuses[pinned_revision(CHRONOS)] = status
    with pytest.raises(Unavailable, match=f"{status}.*{remedy}"):
        hub.download(CHRONOS)
