import json
import math

import pandas
import pytest
import torch

from course_lib import load_pretrained
from course_lib.errors import Unavailable
from course_lib.files import course_root
from course_lib.lecture.checkpoints import TINY_BERT, random_stand_in
from course_lib.pretrained.hub import load_tokenizer
from course_lib.training.recipes import forecast

TABLES = course_root() / "tests" / "datasets" / "tables"


def read(path):
    return pandas.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def classifier(course, tmp_path):
    def train(rows):
        pandas.DataFrame(rows).to_csv(tmp_path / "old.csv", index=False)
        start = random_stand_in(TINY_BERT).folder
        options = ["--data", tmp_path / "old.csv", "--checkpoint", start, "--out", tmp_path / "m"]
        status, _, error = course("train", "classify", *options, "--device", "cpu")
        assert status == 0, error
        return tmp_path / "m"

    return train


def test_new_texts_get_labels_and_keep_their_columns(classifier, course, tmp_path):
    folder = classifier([{"text": f"a list of {n}", "label": "ab"[n % 2]} for n in range(40)])
    new = {"id": ["007", "008", "009"], "text": ["=1+1 is a sum", "", "Zoë's list,\nof two lines"]}
    pandas.DataFrame(new).to_csv(tmp_path / "new.csv", index=False)
    for name in ("out.csv", "out.xlsx", "out.jsonl"):
        done = course("predict", folder, "--data", tmp_path / "new.csv", "--out", tmp_path / name)
        assert done[0] == 0 and "got no label: 1" in done[1]
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert {name: [record[name] for record in records] for name in new} == new
    assert records[0]["probability_a"] + records[0]["probability_b"] == pytest.approx(1, abs=1e-5)
    assert records[1]["predicted_label"] is None
    assert pandas.read_excel(tmp_path / "out.xlsx", dtype=str).text[0] == new["text"][0]
    assert read(tmp_path / "out.csv").text[0] == "'" + new["text"][0]  # or Excel would compute it
    again = course("predict", folder, "--data", tmp_path / "new.csv", "--out", tmp_path / "new.csv")
    assert again[0] == 2 and "would replace" in again[2]


def test_pairs_are_read_together(classifier, course, tmp_path):
    rows = [
        {"sentence1": f"one list {n}", "sentence2": f"a string {n}", "label": "ab"[n % 2]}
        for n in range(40)
    ]
    folder = classifier(rows)
    course("predict", folder, "--data", tmp_path / "old.csv", "--out", tmp_path / "out.csv")
    pair = load_tokenizer(folder)("one list 0", "a string 0", return_tensors="pt")
    logits = load_pretrained(folder)(pair.input_ids, segments=pair.token_type_ids)
    found = read(tmp_path / "out.csv")[["probability_a", "probability_b"]].astype(float)
    torch.testing.assert_close(torch.tensor(found.to_numpy()[:1]).float(), logits.softmax(-1))


def test_a_forecaster_continues_newer_data(course, tmp_path, monkeypatch):
    def no_network(name):
        raise Unavailable("No network.")

    monkeypatch.setattr(forecast, "load_pretrained", no_network)
    days = pandas.date_range("2024-01-01", periods=207)
    sales = [100 + 20 * math.sin(2 * math.pi * n / 7) for n in range(207)]
    table = pandas.DataFrame({"day": days, "sales": sales})
    for name, part in {"old": table[:150], "new": table[:200]}.items():
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    table.rename(columns={"sales": "costs"}).to_csv(tmp_path / "other.csv", index=False)
    options = ["--data", tmp_path / "old.csv", "--horizon", 7, "--out", tmp_path / "m"]
    status, said, _ = course("train", "forecast", *options)
    assert status == 0 and "Chronos was skipped" in said and "won the backtest" in said

    def predict(name):
        return course(
            "predict", tmp_path / "m", "--data", tmp_path / name, "--out", tmp_path / "f.csv"
        )

    assert predict("new.csv")[0] == 0
    found = pandas.read_csv(tmp_path / "f.csv", parse_dates=["time"])
    assert list(found.time) == list(days[200:]) and found.shape[1] == 4
    assert list(found.sales) == pytest.approx(sales[200:], abs=0.1)
    status, _, error = predict("other.csv")
    assert status == 2 and "sales" in error


def test_a_folder_without_a_model_is_named(course, tmp_path):
    status, _, error = course("predict", tmp_path, "--data", "a.csv", "--out", tmp_path / "b.csv")
    assert status == 2 and "no finished classifier or forecaster" in error


def test_every_row_and_column_comes_back_as_it_was(classifier, course, tmp_path):
    folder = classifier([{"text": f"a list of {n}", "label": "ab"[n % 2]} for n in range(40)])

    def predict(name, content, out, *flags):
        path = TABLES / name
        if content is not None:
            (path := tmp_path / name).write_text(content, encoding="utf-8")
        status, *said = course("predict", folder, "--data", path, "--out", tmp_path / out, *flags)
        return status, "".join(said)

    records = [
        json.loads((TABLES / "pred_keys.jsonl").read_bytes()),
        {"text": " cafe\u0301 ", "tags": [1, {"a": None}], "price": None, "ok": True},
        {},
    ]
    predict("in.jsonl", "\n".join(map(json.dumps, records)), "out.jsonl")
    found = [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert [dict(list(record.items())[:-3]) for record in found] == records

    status, said = predict("pred_kind.csv", None, "out.csv")
    assert status == 2 and "--text-column" in said
    predict("pred_kind.csv", None, "out.csv", "--text-column", "tweet")
    assert read(tmp_path / "out.csv").iloc[:, :3].equals(read(TABLES / "pred_kind.csv"))

    predict("in.csv", 'id,text,,note\n007, two  spaces ,,\n,,,\n8,"a, b",,x\n', "out.csv")
    assert read(tmp_path / "out.csv").iloc[:, :4].equals(read(tmp_path / "in.csv"))

    lines = ["good", "", "review", "bad, very"]
    predict("in.txt", "\n".join(lines) + "\n", "out.csv")
    assert read(tmp_path / "out.csv").column_1.tolist() == lines

    typed = pandas.DataFrame({"day": pandas.date_range("2024", periods=2), "n": [1, 2.5]})
    typed.assign(text=["a", "b"]).to_excel(tmp_path / "in.xlsx", index=False)
    course("predict", folder, "--data", tmp_path / "in.xlsx", "--out", tmp_path / "out.xlsx")
    assert pandas.read_excel(tmp_path / "out.xlsx")[["day", "n"]].to_dict() == typed.to_dict()

    said = predict("in.csv", "text\n" + "word " * 8000 + "\nshort", "out.xlsx")[1]
    assert "cut to Excel's limit of 32,767 characters: 1" in said and "(50%) were truncated" in said
