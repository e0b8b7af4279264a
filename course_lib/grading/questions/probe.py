"""The part that runs beside the student's code. It computes, and holds no right answer."""

import __future__

import math
import random
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

import numpy
import torch

from course_lib.grading.questions import serialization
from course_lib.grading.questions.error_causes import classify_error
from course_lib.grading.questions.forbidden import watch
from course_lib.grading.questions.layer_names import describe_wrong_layers
from course_lib.grading.questions.siblings import LIBRARIES
from course_lib.grading.questions.step_limit import TooManySteps, at_most
from course_lib.grading.result import Cause

# A request has the question's `name`, `forbidden`, the source of its `probe`, and its `cases`.
# A reply has `outcomes`, each {"value": ...} or {"error": type, "message": text}, the
# `forbidden` functions and their `siblings` that were called, and the `error_causes` behind errors.
# An error that did not come from the student's code also has {"raised_by": "check"}.
Request = dict[str, Any]
Reply = dict[str, Any]
Outcome = dict[str, Any]
PROBE_FILE = "<checks>"


@lru_cache(64)
def compiled(source: str) -> CodeType:
    # Type annotations are not evaluated, so they may use any name.
    return compile(source, PROBE_FILE, "exec", flags=__future__.annotations.compiler_flag)


def function_from(source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"torch": torch, "math": math}
    exec(compiled(source), namespace)
    return list(namespace.values())[-1]


def call_with_values(answer: Callable[..., Any], /, **case: Any) -> Any:
    return answer(*case.values())


def describe(error: BaseException) -> Outcome:
    """Describe an error, with the innermost line of the student's own code if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f.line
        for f in frames
        if f.line and ("ipykernel_" in f.filename or "ipython-input" in f.filename)
    ]
    outcome = {
        "error": type(error).__name__,
        "message": (describe_wrong_layers(error) or str(error))[:300],
        "line": own[-1] if own else "",
    }
    passed = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return outcome if any(map(is_students, passed)) else outcome | {"raised_by": "check"}


def is_students(frame: FrameType) -> bool:
    """Tell whether a frame runs the answer, and not the probe or a library that it calls."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return frame.f_code.co_filename != PROBE_FILE and package not in (*LIBRARIES, "numpy")


@contextmanager
def usual_defaults() -> Iterator[None]:
    """Use float32 and the CPU, even if a scratch cell changed torch's defaults."""
    dtype, device = torch.get_default_dtype(), torch.get_default_device()
    torch.set_default_dtype(torch.float32)
    try:
        with nullcontext() if device.type == "cpu" else torch.device("cpu"):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def seeded() -> Iterator[None]:
    """Seed all random generators, so that an answer gets the same score every time."""
    python_state, numpy_state = random.getstate(), numpy.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            random.seed(0)
            numpy.random.seed(0)
            torch.default_generator.manual_seed(0)
            yield
    finally:
        random.setstate(python_state)
        numpy.random.set_state(numpy_state)


def as_plain_values(outcome: Outcome) -> Outcome:
    try:
        return serialization.copy(outcome)
    except Exception as error:
        return describe(error)


def run_probe(
    request: Request,
    answer: Any,
    never_defined: Mapping[str, Cause] | None = None,
    stop_after: Callable[[int, Outcome], bool] | None = None,
) -> Reply:
    """Call an answer on each case of a request, and return what it gave or raised.

    `stop_after` gets each case's index and outcome, and can end the run there.
    """
    probe = function_from(request["probe"]) if request["probe"] else call_with_values
    cases = serialization.copy(request["cases"])  # an answer may write into its arguments
    siblings: list[str] = []
    error_causes: list[Cause | None] = []

    def run_case(case: dict[str, Any]) -> Outcome:
        try:
            with at_most(request.get("max_steps")):
                return {"value": probe(answer, **case)}
        except (Exception, SystemExit, TooManySteps) as error:
            error_causes.append(classify_error(error, never_defined or {}))
            return describe(error)

    outcomes: list[Outcome] = []
    watched = watch(request["forbidden"], siblings)
    with seeded(), torch.enable_grad(), usual_defaults(), watched as called:
        for index, case in enumerate(cases):
            outcomes.append(run_case(case))
            if stop_after and stop_after(index, as_plain_values(outcomes[-1])):
                break
    return {
        "outcomes": [as_plain_values(outcome) for outcome in outcomes],
        "forbidden": sorted(called),
        "siblings": siblings,
        "error_causes": list(filter(None, error_causes)),
    }
