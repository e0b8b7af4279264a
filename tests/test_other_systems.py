"""What Windows, a Mac, a GPU and Colab do differently, simulated."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import torch

from course_lib import devices, load_pretrained, save_model
from course_lib.errors import CourseError
from course_lib.files import course_root
from course_lib.grading.release.stages import colab_address, with_address
from course_lib.grading.store.times import FOREVER, readings_of
from course_lib.layers.masks import Mask
from course_lib.layers.multi_head import fused_attention
from course_lib.models import Config, LanguageModel
from course_lib.notebooks.execution import interpreter_of
from course_lib.notebooks.io import code_cells, read_notebook
from course_lib.training.engine.distributed import process_group


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a card that does not work")
def test_a_card_that_is_counted_and_does_not_compute_is_not_used(monkeypatch, capsys, course):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert devices.choose_device().type == "cpu" and "cuda does not work" in capsys.readouterr().err
    with pytest.raises(CourseError, match="does not work.*driver"):
        devices.choose_device("cuda")
    status, _, error = course("check-gpu")
    assert status == 2 and "no GPU" in error


def test_torchrun_gets_the_cpu_on_a_mac_and_one_gpu_for_each_process(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "fault_of", lambda device: None)
    assert devices.choose_device().type == "mps"
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert devices.choose_device().type == "cpu"
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for kind, remedy in {"cuda": "--nproc-per-node 2", "mps": "--device cpu"}.items():
        with pytest.raises(CourseError, match=remedy), process_group(torch.device(kind)):
            pass


def test_attention_dropout_avoids_apples_kernel(monkeypatch):
    class OnApple(torch.Tensor):
        device = SimpleNamespace(type="mps")

    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    query, ones = torch.zeros(1, 1, 50, 4).as_subclass(OnApple), torch.ones(1, 1, 50, 4)
    output = fused_attention(query, ones, ones, Mask(), dropout=0.5).as_subclass(torch.Tensor)
    assert output.std() > 0.05 and abs(output.mean() - 1) < 0.1


def test_on_windows_the_launchers_child_is_watched(monkeypatch):
    child = "import os; print(os.getpid(), flush=True); input()"
    command = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    command += [sys.executable, "-c", child]
    if sys.platform == "win32":  # where python.exe is the launcher
        command = command[3:]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        pid = int(launcher.stdout.readline())
        monkeypatch.setattr(sys, "platform", "win32")
        monkeypatch.setattr(sys, "base_prefix", "another")
        assert interpreter_of(psutil.Process(launcher.pid)).pid == pid
        monkeypatch.undo()
        launcher.communicate(b"\n")


def test_a_far_date_is_not_converted_to_local_time():
    assert readings_of("9999-12-31") == [FOREVER]


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://github.com/a/b", "a/b/blob/HEAD"),
        ("https://github.com/a/b.git@spring", "a/b/blob/spring"),
        ("https://git.example.org/a/b", None),
    ],
)
def test_only_a_repository_on_github_gets_a_link_to_colab(url, path):
    link = colab_address(url, "notebooks/x.ipynb")
    assert link.endswith(f"/github/{path}/notebooks/x.ipynb") if path else link is None


@pytest.mark.parametrize("name", ["01_attention", "homework/hw1_attention"])
def test_the_first_cell_installs_the_course_in_colab_and_nowhere_else(name):
    place = f"notebooks/{name}.ipynb"
    assert "colab.research" not in (course_root() / place).read_text(encoding="utf-8")
    notebook = with_address(read_notebook(course_root() / place), "https://github.com/a/b", place)
    assert f"/blob/HEAD/{place})" in notebook.cells[0].source
    shell = "class get_ipython:\n  def run_line_magic(self, *words): print(*words)\n"
    for colab, printed in {"1": "pip install -q git+https://github.com/a/b", "": ""}.items():
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-"],  # which lacks the course
            input=shell + code_cells(notebook)[0].source,
            env=os.environ | ({"COLAB_RELEASE_TAG": colab} if colab else {}),
            capture_output=True,
            text=True,
        )
        assert done.stdout.strip() == printed


def test_the_report_on_a_device_has_its_precision_and_each_lecture(course):
    status, report, _ = course("check-gpu", "--device", "cpu", "00")
    assert status == 0 and "error of a gradient" in report and "00_start_here passed" in report


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's memory maps")
def test_on_windows_a_loaded_model_does_not_map_its_file(tmp_path, monkeypatch):
    save_model(LanguageModel(Config(vocab_size=10)), tmp_path)
    monkeypatch.setattr("course_lib.pretrained.tensor_files.sys", SimpleNamespace(platform="win32"))
    model = load_pretrained(tmp_path)
    assert not [part for part in psutil.Process().memory_maps() if str(tmp_path) in part.path]
    save_model(model, tmp_path)


@pytest.mark.parametrize(("has_nccl", "backend"), [(True, "nccl"), (False, "gloo")])
def test_gpus_talk_through_gloo_where_there_is_no_nccl(has_nccl, backend, monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    chosen = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "init_process_group", chosen.append)
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    with process_group(torch.device("cuda")):
        assert chosen == [backend]
