"""Exercises whose answer is an `nn.Module`."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from course_lib.grading import Question
from course_lib.grading.authoring import mistakes, random_state
from course_lib.grading.questions.question import Case
from course_lib.lecture.exercises.cases import Draw, drawn


def module_probe(
    answer: Any, arguments: list[Any], state: Any, inputs: dict[str, Any], backward: bool
) -> Any:
    from course_lib.grading.probing import run_module

    def judged(result: Any) -> Any:
        if "padding" in inputs:
            return result[inputs["padding"]]
        return result[0] if backward and isinstance(result, tuple | list) else result

    return run_module(answer(*arguments).eval(), state, inputs, backward=backward, judged=judged)


def module_question(
    name: str,
    reference: Callable[..., nn.Module],
    draw: Callable[[torch.Generator], tuple[list[Any], dict[str, Any]]],
    hints: Mapping[str, str],
    *,
    checks_start: bool = False,
    accepted: Mapping[str, str] | None = None,
) -> Question:
    """Make a question that loads weights into a module, and judges its output and its gradients.

    `draw` returns the arguments of the constructor, and those of `forward` by their names. If one
    of these is called `padding`, the outputs at padded positions are ignored. With `checks_start`,
    a new module must also give the reference's output before any weights are loaded.
    `reference(*arguments, bug=...)` makes the mistake that `hints` explains under that name.
    """

    def situation(*, loaded: bool = True, backward: bool = False) -> Draw:
        def case(rng: torch.Generator) -> Case:
            arguments, inputs = draw(rng)
            if backward and "padding" in inputs:  # an ignored NaN would reach the gradients
                inputs["padding"] = torch.ones_like(inputs["padding"])
            state = random_state(rng, reference(*arguments)) if loaded else None
            return {
                "arguments": arguments,
                "state": state or None,
                "inputs": inputs,
                "backward": backward,
            }

        return case

    situations = {"a forward pass": situation(), "a backward pass": situation(backward=True)}
    if checks_start:
        situations["a new module"] = situation(loaded=False)
    return Question(
        name=name,
        cases=drawn(situations),
        reference=reference,
        probe=module_probe,
        mistakes=mistakes(reference, hints),
        accepted=accepted or {},
    )
