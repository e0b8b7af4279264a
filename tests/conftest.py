import pytest
import torch
from hypothesis import settings

from course_lib.cli import main

settings.register_profile("course", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("course")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def course(capsys):
    """Runs the command, and returns its exit status, stdout and stderr."""

    def run(*arguments):
        if arguments[:1] == ("grade",):  # so that the tests pass on a machine without the jail too
            arguments += ("--no-require-isolation",)
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
