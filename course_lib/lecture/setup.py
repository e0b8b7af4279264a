"""One run of a lecture: its profile, device and seed, and the data that it could get."""

import importlib
import random
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy
import torch

from course_lib import plots
from course_lib.datasets import (
    Splits,
    captions,
    entities,
    images,
    pairs,
    posts,
    questions,
    sentences,
    series,
    text,
    translation,
    treebank,
)
from course_lib.devices import choose_device
from course_lib.errors import CourseError, Unavailable
from course_lib.grading.questions.checks import check
from course_lib.grading.questions.key import make_key
from course_lib.lecture import checkpoints
from course_lib.lecture.claims import Outcome, state_claim
from course_lib.lecture.exercises import find_exercise
from course_lib.lecture.quiz import Quiz, find_quiz
from course_lib.notebooks.notices import Notice
from course_lib.notebooks.profiles import check_profile

Size = TypeVar("Size")
Reader = Callable[[], Splits[Any] | series.Series]

DATASETS: dict[str, tuple[Reader, Reader]] = {  # the real thing, and its stand-in
    "sst2": (sentences.sst2, sentences.docstrings),
    "tiny_shakespeare": (text.tiny_shakespeare, text.python_manual),
    "fashion_mnist": (images.fashion_mnist, images.digits),
    "multi30k": (translation.multi30k, translation.grammar),
    "captions": (captions.flickr, captions.generated),
    "20newsgroups": (posts.twenty_newsgroups, posts.docstring_posts),
    "stsb": (pairs.stsb, pairs.garbled_docstrings),
    "sick": (pairs.sick, pairs.edited_docstrings),
    "uner_english_ewt": (entities.uner, entities.generated_news),
    "ud_english_ewt": (treebank.ewt, treebank.small_grammar),
    "squad": (questions.squad, questions.inventories),
    "etth1": (lambda: series.ett("ETTh1"), lambda: series.generated("waves 1", 1, 0.01, seed=1)),
    "etth2": (lambda: series.ett("ETTh2"), lambda: series.generated("waves 2", 1, 0.05, seed=2)),
    "exchange": (series.exchange, lambda: series.generated("random walks", 0, 1, seed=3)),
}


class Lecture:
    def __init__(self, profile: str, device: str, seed: int) -> None:
        check_profile(profile)
        if not isinstance(seed, int) or not 0 <= seed < 2**32:
            raise CourseError(f"The seed must be a whole number from 0 to 2^32 - 1, not {seed!r}.")
        self.profile, self.device, self.seed = profile, choose_device(device), seed
        self.folder = Path.cwd()  # a kernel starts in its notebook's folder
        self.passed: dict[str, bool] = {}  # the latest result of each exercise's check

    def reseed(self) -> None:
        """Call before a random experiment, so that running its cell again gives the same result."""
        random.seed(self.seed)
        numpy.random.seed(self.seed)
        torch.manual_seed(self.seed)

    def pick(self, *, smoke: Size, laptop: Size, full: Size) -> Size:
        return {"smoke": smoke, "laptop": laptop, "full": full}[self.profile]

    def dataset(self, name: str) -> Splits[Any] | series.Series:
        """The data set or, if it cannot be had, its stand-in under a banner."""
        if name not in DATASETS:
            raise CourseError(f"There is no data set '{name}': choose {', '.join(DATASETS)}.")
        read, read_stand_in = DATASETS[name]
        try:
            return read()
        except Unavailable as error:
            data = read_stand_in()
            announce_stand_in(name, data.name, str(error))
            return data

    def checkpoint(self, name: str) -> checkpoints.Checkpoint:
        """A published model on the lecture's device, with its tokenizer, or else a stand-in."""
        try:
            found = checkpoints.load(name, smallest=self.profile == "smoke")
        except Unavailable as error:
            found = checkpoints.random_stand_in(name)
            announce_stand_in(name, found.name, str(error))
        if found.stand_in and name in checkpoints.HEADS:
            found.model = checkpoints.HEADS[name](found.model).eval().requires_grad_(False)
        found.model.to(self.device)
        return found

    def claim(
        self,
        sentence: str,
        condition: Any,
        figures: Mapping[str, Any],
        *,
        control: Any = None,
        control_figures: Mapping[str, Any] | None = None,
        trained: bool = False,
        needs: Sequence[Splits[Any] | series.Series | checkpoints.Checkpoint] = (),
    ) -> None:
        """State a conclusion, with the condition that tests it and the figures behind it.

        `control` is the same condition on the same run without the method, and `control_figures`
        are that run's figures. The claim fails if the control passes too.

        A claim about a model `trained` here is not tested in the smoke profile, and no claim is
        tested when something that it `needs` was replaced.
        """
        excuses = [f"this run used {item.name} instead" for item in needs if item.stand_in]
        if trained and self.profile == "smoke":
            excuses.append("the smoke profile trains too briefly")
        if control is None and control_figures:
            raise ValueError("`control_figures` needs `control`, the condition on the control.")
        without = None if control is None else Outcome(control, control_figures or {})
        state_claim(sentence, Outcome(condition, figures), without, excuses[0] if excuses else None)

    def check(self, exercise: str, answer: Any) -> Notice:
        """Try the answer to one of the lecture's exercises."""
        notice = check(make_key(find_exercise(exercise, self.folder)), answer)
        self.passed[exercise] = notice.tone == "good"
        return notice

    def solved(self, exercise: str) -> bool:
        """Whether an experiment on the student's answer can run. If not, this says so."""
        name = find_exercise(exercise, self.folder).name
        if not self.passed.get(name):
            Notice("neutral", f"This experiment runs once `{name}` passes its check.").show()
        return self.passed.get(name, False)

    def quiz(self, topic: str) -> Quiz:
        """Show a lecture's quiz. Name the lecture, as in "01_attention", or its file's `topic`."""
        return find_quiz(topic, self.folder)


def announce_stand_in(name: str, replacement: str, reason: str) -> None:
    lines = [
        reason,
        "The code runs all the same, but the text describes the real thing: expect other numbers, "
        "and do not compare them with published ones.",
    ]
    Notice(
        "warning", f"Stand-in: {replacement} in place of {name}", lines, {"stand_in": name}
    ).show()


def start(profile: str = "laptop", device: str = "auto", seed: int = 0) -> Lecture:
    """Seed everything, and set the course's style for plots and printed tensors."""
    # The first optimizer would import this. Interrupted there, the kernel needs a restart.
    importlib.import_module("torch._dynamo")
    lecture = Lecture(profile, device, seed)
    lecture.reseed()
    plots.use_style()
    torch.set_printoptions(precision=3, sci_mode=False, linewidth=100)
    print(f"profile {profile}, device {lecture.device}, seed {seed}")
    return lecture
