"""Describing the library's interface as plain data, so that two releases can be compared."""

import argparse
import inspect
from importlib import import_module


def resolve(dotted):
    """As `from package import name` finds it: an attribute, or else a submodule."""
    package, _, name = dotted.rpartition(".")
    return getattr(__import__(package, fromlist=[name]), name) if package else import_module(name)


def parameters_of(function):
    """[name, kind, default], where a default that is no plain value is only noted as present."""

    def default(value):
        if value is inspect.Parameter.empty:
            return "required"
        return repr(value) if isinstance(value, int | float | str | tuple | None) else "optional"

    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, default(p.default)] for p in parameters]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("course_lib")


def describe(thing):
    """The parameters of a function, or of a class and each of its public methods."""
    if inspect.isfunction(thing):
        return {"": parameters_of(thing)}
    if not inspect.isclass(thing) or issubclass(thing, Exception):
        return {}
    methods = {
        name: parameters_of(method)
        for name, method in inspect.getmembers(thing, inspect.isfunction)
        if is_ours(method) and (name == "__call__" or not name.startswith("_"))
    }
    return {"": parameters_of(thing)} | methods


def commands_of(parser, words=()):
    """For each command, its arguments: the flag or the name, with its choices and its default."""
    found = {" ".join(words): {}}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, subparser in action.choices.items():
                found |= commands_of(subparser, (*words, word))
        else:
            for name in action.option_strings or [action.dest]:
                found[" ".join(words)][name] = {
                    "nargs": action.nargs,
                    "required": action.required,
                    "choices": list(action.choices or []),
                    "default": None if name == "--jobs" else str(action.default),
                }
    return found


def plans():
    """The sizes and settings that `course train` gives an unfinished run."""
    lm, vit, translate, forecast, classify = (
        import_module(f"course_lib.training.recipes.{task}")
        for task in ("lm", "vit", "translate", "forecast", "classify")
    )
    makers = {
        "lm": lambda profile: lm.plan(profile, 65),
        "vit": vit.plan,
        "translate": translate.plan,
        "forecast, steps": forecast.step_plan,
        "forecast, patches": forecast.patch_plan,
    }
    found = {}
    for profile in ("smoke", "laptop", "full"):
        found[f"classify, {profile}"] = dict(enumerate(classify.PLANS[profile]))
        for name, make in makers.items():
            plan = make(profile)
            settings = vars(plan.config) | vars(plan.recipe) | {"batch_size": plan.batch_size}
            found[f"{name}, {profile}"] = settings
    return {name: {str(k): repr(v) for k, v in plan.items()} for name, plan in found.items()}
