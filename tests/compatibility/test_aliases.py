"""An old name is the same object as the new one, and the library itself uses only the new."""

import re
import subprocess
import sys
from importlib import import_module

from torch import nn

from course_lib import aliases
from course_lib.files import PACKAGE


def module(name):
    return import_module(f"course_lib.{name}")


def test_an_old_module_is_the_new_one():
    for old, new in aliases.MODULES.items():
        assert module(old) is module(new) and module(old).__spec__.name == f"course_lib.{new}"


def test_an_old_name_is_the_new_object():
    for home, names in aliases.NAMES.items():
        for old, new in names.items():
            where, _, name = new.rpartition(":")
            assert old not in vars(module(home)), f"{home} still has its own {old}"
            today = import_module(where) if where else module(home)
            assert getattr(module(home), old) is vars(today)[name]
    for home, (owner, old, new) in aliases.METHODS.items():
        members = vars(getattr(module(home), owner))
        assert members[old] is members[new]
    assert module("layers.linear").Linear is nn.Linear


def test_old_paths_work_as_the_first_import_and_the_package_stays_light():
    program = """
import sys, course_lib
assert "torch" not in sys.modules
import course_lib.grading.sandbox.limits, course_lib.training
assert course_lib.grading.sandbox.limits.Limits().cell_seconds == 30
assert course_lib.training.muon.Muon.__module__ == "course_lib.training.engine.muon"
from course_lib.layers.dot_product import share_heads
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_library_imports_no_old_path():
    old = re.compile(rf"course_lib\.({'|'.join(map(re.escape, aliases.MODULES))})\b")
    sources = {path.name: path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
    assert [name for name, source in sources.items() if old.search(source)] == []
