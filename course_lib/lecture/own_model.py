"""The student's language model, which lecture 17 saves and lecture 18 continues from."""

import atexit
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from course_lib.errors import CourseError
from course_lib.files import course_root, make_first_free, write_atomically
from course_lib.lecture.setup import Lecture
from course_lib.models import LanguageModel
from course_lib.pretrained import load_pretrained, save_model
from course_lib.training.captions import END

STEM = "captions"


@dataclass(frozen=True, repr=False)
class OwnModel:
    name: str  # says where it came from
    model: LanguageModel
    tokenizer: Tokenizer


def saved_folders(lecture: Lecture) -> list[Path]:
    """Return the folders that lecture 17 has finished saving, with the newest last."""
    files = (lecture.folder / "runs").glob(f"{STEM}-*/tokenizer.json")
    return [file.parent for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)]


def save_own_model(
    lecture: Lecture, model: LanguageModel, tokenizer: Tokenizer, *, stand_in: bool
) -> Path:
    """Save the model in a new folder under `runs`, so that no earlier model is lost.

    A model from the smoke profile or from stand-in data goes to a temporary folder instead,
    because lecture 18 must not continue from it.
    """
    if stand_in or lecture.profile == "smoke":
        folder = Path(tempfile.mkdtemp(prefix="course-model-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        print("This was a trial run, so the model is not kept for lecture 18.")
    else:
        folder = make_first_free(lecture.folder / "runs", STEM)
        print(f"Saved in runs/{folder.name}, beside this notebook.")
    save_model(model, folder)
    write_atomically(folder / "tokenizer.json", tokenizer.to_str())
    return folder


def load_own_model(lecture: Lecture, start_from: str = "auto") -> OwnModel:
    """Load the newest model of lecture 17, or else the course's own.

    `start_from` can also be "course", or a folder that `course train lm --data captions` wrote.
    """
    saved = saved_folders(lecture)
    if start_from == "auto" and saved:
        folder, name = saved[-1], f"your model from lecture 17, in runs/{saved[-1].name}"
    elif start_from in ("auto", "course"):
        folder = course_root() / "data" / "models" / STEM
        name = "the course's model, which `course train lm --data captions` made"
    else:
        folder, name = lecture.folder / Path(start_from).expanduser(), f"the model in {start_from}"
    remedy = "give a folder that lecture 17 or `course train lm --data captions` saved"
    if not (folder / "tokenizer.json").is_file():
        raise CourseError(f"{folder} has no tokenizer.json: {remedy}.")
    model, tokenizer = load_pretrained(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    if not isinstance(model, LanguageModel) or tokenizer.token_to_id("<end>") != END:
        raise CourseError(f"{folder} does not hold a language model of captions: {remedy}.")
    return OwnModel(name, model.to(lecture.device).requires_grad_(False), tokenizer)
