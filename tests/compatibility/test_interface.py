"""Every name, argument, command and flag of commit a802712 is still there."""

import json
from pathlib import Path

import pytest

from course_lib.cli.parser import build_parser
from tests.compatibility import interface

RELEASED = json.loads(Path(__file__).with_name("a802712.json").read_bytes())


def breaks(before, now):
    """The ways in which a call that fitted the old parameters could fail or change its meaning."""
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(before):
        if kind.startswith("VAR"):
            if kind not in [each[1] for each in now]:
                yield f"*{name} is gone"
        elif name not in by_name:
            yield f"{name} is gone"
        elif kind != "KEYWORD_ONLY" and by_name[name][:2] != (place, kind):
            yield f"{name} has moved"
        elif default not in ("required", by_name[name][2]):
            yield f"{name} has another default"
    old = [name for name, *_ in before]
    for name, kind, default in now:
        if name not in old and default == "required" and not kind.startswith("VAR"):
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    ("now", "found"),
    [
        (lambda a, b=1, c=2: 0, []),
        (lambda a, c=1: 0, ["b is gone"]),
        (lambda a, *, b=1: 0, ["b has moved"]),
        (lambda a, b=2: 0, ["b has another default"]),
        (lambda a, b=1, *, c: 0, ["c is new and required"]),
    ],
)
def test_a_break_is_noticed(now, found):
    assert list(breaks(*map(interface.parameters_of, (lambda a, b=1: 0, now)))) == found


def test_every_name_imports_and_takes_the_same_arguments():
    found = []
    for name, members in RELEASED["names"].items():
        thing = interface.resolve(name)
        for member, before in members.items():
            now = interface.parameters_of(getattr(thing, member) if member else thing)
            found += [f"{name} {member}: {fault}" for fault in breaks(before, now)]
    assert found == []


def test_every_command_and_flag_is_still_there(monkeypatch):
    monkeypatch.delenv("COURSE_PROFILE")
    monkeypatch.delenv("COURSE_DEVICE", raising=False)
    today = interface.commands_of(build_parser())
    for command, arguments in RELEASED["commands"].items():
        for name, before in arguments.items():
            now = today[command][name]
            assert set(before["choices"]) <= set(now["choices"]), (command, name)
            assert before | {"choices": []} == now | {"choices": []}, (command, name)
        added = today[command].keys() - arguments.keys()
        assert not any(today[command][name]["required"] for name in added), command


def test_an_unfinished_run_of_any_profile_finds_its_recipe():
    """A run stores the name of its profile. To change a recipe, keep this one for older runs."""
    today = interface.plans()
    for name, settings in RELEASED["plans"].items():
        assert {key: today[name][key] for key in settings} == settings, name
