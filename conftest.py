"""The environment of the tests, and of the kernels in which nbval runs the lectures."""

import os
import tempfile

import pytest

os.environ["COURSE_PROFILE"] = "smoke"
os.environ["COURSE_UNATTENDED"] = "1"
os.environ["COURSE_RAISE_ON_FAILED_CLAIM"] = "1"
os.environ["COURSE_SECRET"] = "for the tests"
os.environ["OMP_NUM_THREADS"] = "1"  # two workers share two cores

# Without a mirror the tests get an empty one, so they never download a data set.
EMPTY_MIRROR = tempfile.TemporaryDirectory(prefix="course-tests-")
os.environ["COURSE_DATA"] = os.path.abspath(os.environ.get("COURSE_DATA") or EMPTY_MIRROR.name)

# What `--quick` runs. The other tests start kernels or browsers, or train models.
QUICK = (
    "tests/datasets/",
    "tests/exams/test_bank.py",
    "tests/layers/",
    "tests/lecture/",
    "tests/models/",
    "tests/pretrained/",
    "tests/grading/test_judge.py",
    "tests/notebooks/test_workspace.py",
    "tests/test_project.py",
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="no lecture, browser or training")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path.is_file():
        place = collection_path.relative_to(config.rootpath).as_posix()
        return None if place.startswith(QUICK) else True
    return None


def pytest_unconfigure():
    EMPTY_MIRROR.cleanup()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """After a timeout nbval marks the remaining cells as expected failures. They are failures."""
    report = yield
    if item.path.suffix == ".ipynb" and hasattr(report, "wasxfail"):
        del report.wasxfail
        report.outcome = "failed"
        report.longrepr = report.longrepr or "an earlier cell timed out"
    return report
