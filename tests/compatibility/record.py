"""Makes `9b31ca9.zip`: small files in every stored format, as that release wrote them.

    git worktree add ../release 9b31ca9
    PYTHONPATH=../release python tests/compatibility/record.py

It uses that release's names. `a802712.zip` came from this script as it is in that release.
"""

import csv
import math
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import nbformat
import runs
import torch
import transformers
from course_lib.grading.page.desk import Desk
from course_lib.grading.questions.loading import load_homework
from safetensors.torch import save_file

from course_lib import add_lora, models, quantize, save_model
from course_lib.cli import main
from course_lib.files import course_root
from course_lib.grading.questions.checks import unpack
from course_lib.grading.release.handout import make_handout, packed_checks
from course_lib.models import forecasters
from course_lib.models.config import POSITION_SCHEMES
from course_lib.notebooks.io import read_notebook, write_notebook
from course_lib.training.engine.checkpoints import State

HERE, ROOT = Path(__file__).resolve().parent, course_root()


def course(*arguments):
    assert main([str(argument) for argument in arguments]) == 0, arguments


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def store_models():
    def config(**changes):
        sizes = {"vocab_size": 11, "width": 8, "heads": 2, "layers": 1, "max_length": 16}
        return models.Config(**sizes | changes)

    ids, past = [torch.tensor([[1, 5, 2, 7]])], [torch.randn(1, 2, 8)]
    built = {f"lm-{p}": (models.LanguageModel(config(position=p)), ids) for p in POSITION_SCHEMES}
    for kind in ("window", "elu", "cosine", "performer"):
        built[f"lm-{kind}"] = models.LanguageModel(config(attention=kind, window=2)), ids
    llama = config(norm="rms", gated=True, kv_heads=1, tie_embeddings=True, end_tokens=(2,))
    built["lm-llama"] = models.LanguageModel(llama), ids
    for model, inputs in [
        (models.Bert(config(norm_placement="post", embedding_norm=True)), ids),
        (models.BertForPreTraining(models.Bert(config())), ids),
        (models.BertForSequenceClassification(models.Bert(config()), 3, "mean"), ids),
        (models.BertForTokenClassification(models.Bert(config()), 3), ids),
        (models.BertForQuestionAnswering(models.Bert(config())), ids),
        (models.TextClassifier(config(norm="batch", attention="two_softmax"), 3), ids),
        (models.EncoderDecoder(config(), 1), ids * 2),
        (models.VisionTransformer(config(), 4, 2, 1, 3), [torch.randn(1, 1, 4, 4)]),
        (forecasters.Repeat(8, 3, 2), past),
        (forecasters.Linear(8, 3), past),
        (forecasters.NLinear(8, 3), past),
        (forecasters.DLinear(8, 3), past),
        (forecasters.PatchTST(config(), 8, 3, 4), past),
        (forecasters.StepTransformer(config(), 8, 3, 2), past),
    ]:
        built[type(model).__name__] = model, inputs
    built["lora"] = add_lora(models.LanguageModel(config()), rank=2), ids
    for model, _ in built.values():
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter, std=0.3)
    for bits in (4, 8):
        built[f"int{bits}"] = quantize(models.LanguageModel(config(width=32)), bits), ids
    for name, (model, inputs) in built.items():
        save_model(model, f"models/{name}")
        output = model.eval()(*inputs)
        example = {f"input{n}": x.clone() for n, x in enumerate(inputs)}
        example["output"] = (output[0] if isinstance(output, tuple) else output).contiguous()
        save_file(example, f"models/{name}/example.safetensors")


def store_runs():
    write("inputs/text.txt", "".join(f"The square of {n} is {n * n}.\n" for n in range(120)))
    rows = "".join(f"{word} film {n},{word}\n" for n in range(20) for word in ("good", "bad"))
    write("inputs/reviews.csv", "text,label\n" + rows)
    write("inputs/sales.csv", "sales\n" + "".join(f"{math.sin(n):.3f}\n" for n in range(200)))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", *"0123456789"]
    vocabulary = {word: index for index, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("inputs/bert")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 16}
    sizes |= {"vocab_size": len(words), "num_hidden_layers": 1, "max_position_embeddings": 16}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained("inputs/bert")

    save = State.save
    for name in runs.KEPT["9b31ca9"]:
        last = f"model-{2 if name == 'forecast' else 1}.safetensors"

        def save_and_stop(state, path, settings, last=last):
            save(state, path, settings)
            if path.name == last and len(state.history.losses) == runs.STOPPED_AFTER:
                raise KeyboardInterrupt

        with runs.without_downloads():
            course(*runs.command(name, f"finished/{name}"))
            with patch.object(State, "save", save_and_stop):
                assert main(runs.command(name, f"unfinished/{name}")) == 130
    course(
        "predict",
        "finished/forecast",
        "--data",
        "inputs/sales.csv",
        "--out",
        "inputs/predicted.csv",
    )


def store_homework():
    course("new", "masters/quiz")
    course("new", "masters/credit", "--lecture", "00")
    private = shutil.ignore_patterns(".secret", "__pycache__")
    shutil.copytree(ROOT / "instructor", "masters", dirs_exist_ok=True, ignore=private)
    shutil.copytree(ROOT / "notebooks" / "homework", "handouts")
    for path in Path("handouts").glob("*.ipynb"):
        keys = unpack(packed_checks(read_notebook(path)))
        solved = make_handout(load_homework(path.stem), keys, solved=True)
        write_notebook(solved, Path("solved", path.name))
    with tempfile.TemporaryDirectory() as scratch:
        stage = ["--lectures", "00-01", "--url", "https://example.org/you/course"]
        course("assign", "masters/credit", *stage, "--out", scratch)
        course("assign", "masters/credit", "--solutions", "--out", scratch)
        Path("class").mkdir()
        shutil.copy(Path(scratch, ".release.json"), "class")
        shutil.copy(Path(scratch, "notebooks/solutions/credit.ipynb"), "solved")

    solved = Path("solved/hw1_attention.ipynb").read_text(encoding="utf-8")
    slip = solved.replace("weights * survives / (1 - p)", "weights * survives")
    handed_in = {"studenta_1_11": solved, "studentb_LATE_2_12": slip, "studentc_3_13": "{"}
    for name, text in handed_in.items():
        write(f"submissions/{name}_hw1_attention.ipynb", text)
    header = "Student,ID,SIS User ID,SIS Login ID,Section,HW1 (7)\nPoints Possible,,,,,50\n"
    members = [f"Student {x},{n},s{n},l{n},A,\n" for n, x in enumerate("ABCD", start=1)]
    write("inputs/canvas.csv", header + "".join(members))
    options = ["--roster", "inputs/canvas.csv", "--late-penalty", "10"]
    grade = ["grade", "masters/hw1_attention", "submissions"]
    course(*grade, "--out", "marks", *options)
    with open("marks/written.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for score, row in enumerate(rows, start=1):
        row |= {"score": score, "comment": f"Très bien, {score}", "second marker": "agreed"}
    with open("marks/written.csv", "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    with open("marks/overrides.csv", "a", encoding="utf-8", newline="") as file:
        file.write("studentb_2,attention_dropout,1,,Close\r\nstudentc_3,,12,,Sent by mail\r\n")
    course(*grade, "--out", "marks", *options)
    desk = Desk(Path("marks"))
    for student in desk.overview("shortcut", names=True)["students"]:
        if student["score"] == "2":  # the same mark, with another comment, from the marking page
            mark = {"score": "2", "comment": "From the page"}
            desk.save("shortcut", student["key"], mark, student)
    desk.update_reports()
    assert Path("marks/history/marks.jsonl").exists()
    for part in (1, 2):
        course(*grade, "--out", f"shards/{part}", "--shard", f"{part}/2")


def store_notebooks():
    with tempfile.TemporaryDirectory() as scratch:
        course("init", scratch)
        Path("work").mkdir()
        for name in (".course.json", "glossary.ipynb"):
            shutil.copy(Path(scratch, name), "work")
    cells = [nbformat.v4.new_code_cell('profile = "smoke"\ndevice = "cpu"\nseed = 0')]
    cells[0].metadata.tags = ["parameters"]
    claim = "start(profile, device, seed).claim('One is below two.', 1 < 2, {'one': 1})"
    cells.append(nbformat.v4.new_code_cell(f"from course_lib.lecture import start\n{claim}"))
    write_notebook(nbformat.v4.new_notebook(cells=cells), Path("inputs/mine.ipynb"))
    course("run", "inputs/mine.ipynb", "--out", "executed")


if __name__ == "__main__":
    os.environ["COURSE_SECRET"] = "for the tests"
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        store_models()
        store_runs()
        store_homework()
        store_notebooks()
        shutil.make_archive(str(HERE / "9b31ca9"), "zip", folder)
        os.chdir(HERE)
