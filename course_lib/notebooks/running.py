"""`course run`: executing lectures and summing up what happened."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from course_lib.errors import CourseError
from course_lib.files import absolute_data_folders, write_atomically
from course_lib.notebooks.execution import execute
from course_lib.notebooks.io import code_cells, read_notebook, write_notebook
from course_lib.notebooks.lectures import code_hash
from course_lib.notebooks.notices import RECORD
from course_lib.notebooks.parameters import parameter_names, with_parameters, without_parameters
from course_lib.notebooks.profiles import CELL_SECONDS, check_profile
from course_lib.progress import UNATTENDED

FORMAT = 1
STANDARD = ("profile", "device", "seed")


@dataclass
class Summary:
    name: str
    status: str
    seconds: float
    peak_mb: int
    stand_ins: list[str]
    claims: list[dict[str, Any]]
    problems: list[str]


def run_lectures(
    paths: Sequence[Path],
    parameters: Mapping[str, Any],
    out: Path,
    *,
    strict: bool = False,
    timeout: int | None = None,
) -> Iterator[Summary]:
    """`summary.json` is rewritten after each lecture. Each gets the parameters that it declares."""
    check_profile(parameters["profile"])
    if len({path.name for path in paths}) < len(paths):
        raise CourseError(
            "Two of these notebooks have the same name: run them into separate folders."
        )
    declared = {path: parameter_names(read_notebook(path), path.name) for path in paths}
    known = sorted({*STANDARD, *(name for names in declared.values() for name in names)})
    for name in parameters:
        if name not in known:
            raise CourseError(f"There is no parameter '{name}': choose from {', '.join(known)}.")

    summaries: list[Summary] = []
    write_summary(summaries, out)  # an earlier run's verdict must not outlive an interrupted one
    for path in paths:
        own = {name: value for name, value in parameters.items() if name in declared[path]}
        seconds = timeout or CELL_SECONDS[parameters["profile"]]
        summaries.append(run_lecture(path, own, out / path.name, strict, seconds))
        write_summary(summaries, out)
        yield summaries[-1]


def write_summary(summaries: Sequence[Summary], out: Path) -> None:
    content = {"format": FORMAT, "lectures": [asdict(summary) for summary in summaries]}
    write_atomically(out / "summary.json", json.dumps(content, indent=1) + "\n")


def run_lecture(
    path: Path, parameters: dict[str, Any], target: Path, strict: bool, timeout: int
) -> Summary:
    notebook = with_parameters(read_notebook(path), parameters)
    started = time.perf_counter()
    execution = execute(
        notebook,
        folder=path.parent,
        environment={**os.environ, **absolute_data_folders(), UNATTENDED: "1"},
        timeouts=[timeout] * len(notebook.cells),
    )
    seconds = round(time.perf_counter() - started, 1)

    notebook = execution.notebook
    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    records = [output.get("metadata", {}).get(RECORD, {}) for output in outputs]
    claims = [record["claim"] for record in records if "claim" in record]
    stand_ins = list(
        dict.fromkeys(record["stand_in"] for record in records if "stand_in" in record)
    )

    refused = ("fails", "not tested") if strict else ("fails",)
    problems = [
        f"claim {claim['status']}: {claim['text']} {claim['figures']}"
        + (f" control: {claim['control']}" if "control" in claim else "")
        for claim in claims
        if claim["status"] in refused
    ]
    if strict:
        problems += [f"a stand-in replaced {name}" for name in stand_ins]
    if execution.stopped_at is not None:
        problems.insert(0, f"cell {execution.stopped_at + 1} {execution.reason}")
    status = "failed" if problems else "passed"

    notebook.metadata["course"] = {
        "format": FORMAT,
        "code": code_hash(notebook),
        "parameters": parameters,
        "stand_ins": stand_ins,
        "status": status,
    }
    if target.resolve() == path.resolve():  # left in the source, it would pin the profile for good
        without_parameters(notebook)
    write_notebook(notebook, target)
    return Summary(
        path.stem, status, seconds, round(execution.peak_mb), stand_ins, claims, problems
    )
