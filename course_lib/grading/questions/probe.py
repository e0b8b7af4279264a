"""The part that runs beside the student's code. It computes, and holds no right answer."""

import math
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from course_lib.files import write_atomically
from course_lib.grading.questions import values
from course_lib.grading.questions.forbidden import watch

# A request has the question's `name`, `forbidden`, the source of its `probe`, and its `cases`.
# A reply has `outcomes`, each {"value": ...} or {"error": type, "message": text}, and `forbidden`.
Request = dict[str, Any]
Reply = dict[str, Any]
Outcome = dict[str, Any]


def function_from(source: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"torch": torch, "math": math}
    exec(compile(source, "<checks>", "exec"), namespace)
    return list(namespace.values())[-1]


def call_with_values(answer: Callable[..., Any], /, **case: Any) -> Any:
    return answer(*case.values())


def run_case(probe: Callable[..., Any], answer: Any, case: dict[str, Any]) -> Outcome:
    try:
        return {"value": probe(answer, **case)}
    except (Exception, SystemExit) as error:
        return describe(error)


def describe(error: BaseException) -> Outcome:
    """Quotes the innermost line of the student's own code, when the traceback has one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f.line
        for f in frames
        if f.line and ("ipykernel_" in f.filename or "ipython-input" in f.filename)
    ]
    return {
        "error": type(error).__name__,
        "message": str(error)[:300],
        "line": own[-1] if own else "",
    }


@contextmanager
def usual_defaults() -> Iterator[None]:
    """A scratch cell may have switched torch to float64, or to another device."""
    dtype, device = torch.get_default_dtype(), torch.get_default_device()
    torch.set_default_dtype(torch.float32)
    try:
        with nullcontext() if device.type == "cpu" else torch.device("cpu"):
            yield
    finally:
        torch.set_default_dtype(dtype)


def run_probe(request: Request, answer: Any) -> Reply:
    probe = function_from(request["probe"]) if request["probe"] else call_with_values
    cases = values.copy(request["cases"])  # an answer may write into its arguments
    outcomes = []
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), usual_defaults():
        torch.default_generator.manual_seed(0)
        with watch(request["forbidden"]) as called:
            raw = [run_case(probe, answer, case) for case in cases]
    for outcome in raw:
        try:
            outcomes.append(values.copy(outcome))
        except Exception as error:
            outcomes.append(describe(error))
    return {"outcomes": outcomes, "forbidden": sorted(called)}


def answer_request(request_file: str, reply_file: str, namespace: dict[str, Any]) -> None:
    """What the grader calls in the student's kernel, once the student's cells have run."""
    request = values.decode(Path(request_file).read_bytes())
    name = request["name"]
    reply = run_probe(request, namespace[name]) if name in namespace else {"undefined": True}
    write_atomically(Path(reply_file), values.encode(reply))
