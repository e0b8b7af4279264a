"""Stopping and resuming, and several processes."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file

from course_lib.errors import CourseError
from course_lib.models import EncoderDecoder, LanguageModel
from course_lib.training import Diverged, Recipe, TrainingRun, next_token, train, translation
from course_lib.training.engine import distributed, gradients
from tests.helpers import close, tiny

TEXT = torch.arange(900) ** 2 % 11
RECIPE = Recipe(steps=12, learning_rate=1e-2, optimizer="muon")
POEM = "Über allen Gipfeln ist Ruh, in allen Wipfeln spürest du kaum einen Hauch.\n" * 40


def fit(folder=None, fail_at=None, fault=KeyboardInterrupt):
    torch.manual_seed(0)
    model, calls = LanguageModel(tiny(dropout=0.2)), []

    def loss(model, batch):
        calls.append(1)
        if len(calls) == fail_at and fault is KeyboardInterrupt:
            raise fault
        return next_token.loss(model, batch) * (torch.nan if len(calls) == fail_at else 1)

    history = train(
        model,
        next_token.batches(TEXT, 8, 4, 0),
        loss,
        RECIPE,
        evaluate=lambda m: {"worse": -next_token.evaluate(m, TEXT, 8)["loss"]},
        evaluations=4,
        keep_best="worse",
        run=TrainingRun(folder, save_seconds=0),
    )
    return model.state_dict(), history, len(calls)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, Diverged])
def test_a_stopped_run_resumes_to_the_same_weights_and_history(fault, tmp_path):
    weights, history, _ = fit()
    with pytest.raises(fault, match="step 8.*last good checkpoint" if fault is Diverged else None):
        fit(tmp_path, fail_at=8, fault=fault)
    resumed, again, steps = fit(tmp_path)
    close(resumed, weights, 0)
    assert steps == 5 and (again.losses, again.evaluations) == (history.losses, history.evaluations)


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "model-1.safetensors").write_bytes(b"cut short")
    with pytest.raises(CourseError, match="is damaged"):
        fit(tmp_path)


def translator(recipe):
    """Targets of unequal length, and a last batch with fewer rows than there are parts."""
    torch.manual_seed(0)
    model, seen = EncoderDecoder(tiny(bias=False), translation.START).double(), []
    examples = [([4 + n % 5] * (1 + n % 3), [5 + n % 4] * (1 + n % 6)) for n in range(11)]

    def evaluate(model):
        seen.extend(examples)
        return translation.evaluate(model, examples)

    history = train(
        model,
        translation.batches(examples, 5, 0),
        translation.loss,
        recipe,
        evaluate=evaluate,
        evaluations=1,
        count=translation.count_targets,
    )
    return model.state_dict(), history.losses, history.evaluations, len(seen)


def test_accumulation_gives_the_same_update():
    close(translator(replace(RECIPE, accumulate=3)), translator(RECIPE))


def torchrun(*arguments, cwd=None):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    ]
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=300, cwd=cwd
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_two_processes_give_the_update_of_one_and_validate_once(tmp_path):
    torchrun("-m", "tests.training.test_long_runs", tmp_path)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    alone = translator(RECIPE)
    close(first["exact"], alone)
    close(second["exact"], (*alone[:3], 0))
    close(first["mixed"][0], second["mixed"][0], 0)
    assert first["mixed"][1] != alone[1] and first["mixed"][1] == pytest.approx(alone[1], abs=0.2)


def test_the_command_survives_a_kill_and_runs_on_two_processes(course, tmp_path):
    (tmp_path / "poem.txt").write_text(POEM, encoding="utf-8")
    command = ["train", "lm", "--data", tmp_path / "poem.txt", "--steps", "60", "--device", "cpu"]
    assert course(*command, "--out", tmp_path / "whole")[0] == 0
    whole = load_file(tmp_path / "whole/model.safetensors")

    broken = [*command, "--out", tmp_path / "broken"]
    process = subprocess.Popen([sys.executable, "-m", "course_lib", *broken, "--save-seconds", "0"])
    while not (tmp_path / "broken/checkpoints/model-1.safetensors").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.wait()
    assert "unfinished run with another seed" in course(*broken, "--seed", 1)[2]
    assert "resuming" in course(*broken)[2] and not (tmp_path / "broken/checkpoints").exists()
    close(load_file(tmp_path / "broken/model.safetensors"), whole, 0)

    assert torchrun("-m", "course_lib", *command, "--out", tmp_path / "two").count("saved in") == 1
    losses = [
        json.loads((tmp_path / name / "metrics.json").read_bytes())["val_loss"]
        for name in ("two", "whole")
    ]
    assert losses[0] == pytest.approx(losses[1], abs=0.01)


@pytest.mark.parametrize(("target", "reached"), [(3.0, True), (0.0, False)])
def test_a_target_stops_the_run(target, reached, course, tmp_path):
    (tmp_path / "poem.txt").write_text(POEM, encoding="utf-8")
    course(
        "train", "lm", "--data", tmp_path / "poem.txt", "--target-loss", target, "--out", tmp_path
    )
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["reached_target"] is reached and (metrics["val_loss"] > 2.5) is reached


if __name__ == "__main__":
    with distributed.process_group(torch.device("cpu")):
        results = {"exact": translator(replace(RECIPE, accumulate=2))}
        gradients.use_bfloat16 = lambda device: True
        EncoderDecoder.double = EncoderDecoder.float  # autocast leaves float64 alone
        results["mixed"] = translator(replace(RECIPE, mixed_precision=True))
        torch.save(results, f"{sys.argv[1]}/{distributed.rank()}.pt")
