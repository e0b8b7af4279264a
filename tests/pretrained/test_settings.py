"""Whatever transformers reads from a checkpoint is honoured, refused or named."""

import inspect
import json
import re
import warnings

import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, models
from transformers import cache_utils, masking_utils

from course_lib import generate, load_pretrained, quantize, save_model
from course_lib.errors import CourseError
from course_lib.pretrained import hub
from tests.helpers import randomise
from tests.pretrained.agreement import assert_agrees
from tests.pretrained.test_families import BERT, VARIANTS, edit_config, write

FAMILIES = {name: VARIANTS[name] for name in ("bert", "gpt2", "llama", "t5", "vit")} | {
    "distilbert": (hf.DistilBertModel, BERT | {"hidden_dim": 30}),
    "roberta": (hf.RobertaModel, BERT),
}
IDS = torch.arange(3, 27).view(2, 12)
PIXELS = torch.linspace(-1, 1, 432).view(1, 3, 12, 12)


def names_read_by(model):
    """The config's fields and their aliases, and all that the model, masks and caches look up."""
    modules = inspect.getmodule(model), masking_utils, cache_utils
    source = "".join(map(inspect.getsource, modules))
    looked_up = re.findall(r'attr\(\s*[\w.]*config, "([a-z]\w+)"', source)
    names = {*model.config.to_dict(), *model.config.attribute_map, *looked_up}
    return sorted(names - {"dtype", "model_type", "transformers_version", "_name_or_path"})


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [2 if value != 2 else 4] if isinstance(value, int) else [value + 0.25]
    if isinstance(value, str):
        return ["silu", "gated-silu"]
    if isinstance(value, dict):
        return [value | {k: new} for k in value for new in other_values(value[k])]
    return [True, False, 2, ["sliding_attention"] * 2]


@torch.no_grad()
def outputs(model, family):
    """Of our model or of theirs: the first output, and the text if it can write one."""
    is_ours = type(model).__module__.startswith("course_lib")
    if family == "t5" and not is_ours:
        first = model(IDS, decoder_input_ids=IDS)
    else:
        first = model(*{"vit": [PIXELS], "t5": [IDS, IDS]}.get(family, [IDS]))
    if family not in ("gpt2", "llama", "t5"):
        return first if is_ours else first[0], None
    if is_ours:
        return first, generate(model, IDS, 4).tolist()
    text = model.generate(IDS, attention_mask=torch.ones_like(IDS), max_new_tokens=4)
    return first[0], text.tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_each_field_of_a_config_is_honoured_or_refused(family, tmp_path):
    kind, settings = FAMILIES[family]
    model = randomise(kind(kind.config_class(**settings)))
    model.save_pretrained(tmp_path)
    original, ignored, compared = (tmp_path / "config.json").read_bytes(), [], 0
    for name in names_read_by(model):
        for value in other_values(getattr(model.config, name, None)):
            (tmp_path / "config.json").write_bytes(original)
            edit_config(tmp_path, {name: value})
            try:
                ours = load_pretrained(tmp_path)
            except CourseError:
                continue
            try:
                expected = outputs(kind.from_pretrained(tmp_path), family)
            except Exception:  # the value makes no sense for this field
                continue
            found, compared = outputs(ours, family), compared + 1
            try:
                assert_agrees(found[0], expected[0])
                assert found[1] == expected[1]
            except AssertionError:
                ignored.append((name, value))
    assert not ignored and compared > 20


GENERATION = {
    "sequence_bias": [[[5], 9.0]],
    "bad_words_ids": [[n] for n in range(10, 40)],
    "suppress_tokens": list(range(10, 40)),
    "begin_suppress_tokens": list(range(10, 40)),
    "exponential_decay_length_penalty": [1, 3.0],
    "min_length": 17,
}


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:::transformers", "ignore::FutureWarning")
@pytest.mark.parametrize(("family", "beams"), [("llama", None), ("t5", None), ("t5", 2)])
def test_each_generation_setting_is_applied_or_named(family, beams, tmp_path):
    theirs, changes, ignored = write(family, tmp_path), 0, []
    file, ends = tmp_path / "generation_config.json", list(range(2, 10))
    original = json.loads(file.read_bytes()) | {"eos_token_id": ends}
    usual = generate(load_pretrained(tmp_path), IDS[:1], 8, beams=beams, end_tokens=ends).tolist()
    for name in sorted(hf.GenerationConfig().to_dict().keys() - original.keys()):
        for value in [GENERATION[name]] if name in GENERATION else [1, 3]:
            file.write_text(json.dumps(original | {name: value}), encoding="utf-8")
            with warnings.catch_warnings(record=True, action="always") as said:
                found = generate(load_pretrained(tmp_path), IDS[:1], 8, beams=beams).tolist()
            strategy = name in (
                "num_beams",
                "do_sample",
                "temperature",
                "top_k",
                "top_p",
            )  # the caller's, if given
            if any(name in str(warning.message) for warning in said) or (beams and strategy):
                continue
            value = float(value) if name.endswith("repetition_penalty") else value
            try:
                config = hf.GenerationConfig(**original | {name: value})
                expected = theirs.generate(IDS[:1], config, max_new_tokens=8, num_beams=beams or 1)
            except Exception:  # the value makes no sense for this setting
                continue
            changes += found != usual
            if found != getattr(expected, "sequences", expected).tolist():
                ignored.append((name, value))
    assert not ignored and changes >= 4


def test_settings_ignore_padding_survive_saving_and_can_be_turned_off(tmp_path):
    write("llama", tmp_path / "a")
    prompts = [[5, 6, 7, 8, 9], [11]]
    plain = generate(load_pretrained(tmp_path / "a"), prompts, 30, end_tokens=[])
    (tmp_path / "a" / "generation_config.json").unlink()
    edit_config(tmp_path / "a", {"no_repeat_ngram_size": 1})  # where older checkpoints have it
    save_model(load_pretrained(tmp_path / "a"), tmp_path / "b")
    model = load_pretrained(tmp_path / "b")
    both = generate(model, prompts, 30, end_tokens=[])
    assert both[1, 4:].tolist() == generate(model, prompts[1:], 30, end_tokens=[])[0].tolist()
    assert len(set(generate(quantize(model), prompts[:1], 30, end_tokens=[])[0].tolist())) == 35
    assert generate(model, prompts, 30, end_tokens=[], checkpoint_settings=False).equal(plain)


@pytest.mark.parametrize("ends", [[2], list(range(2, 14)), list(range(2, 36))])
@pytest.mark.parametrize("penalty", [0.0, 1.0, 2.0])
def test_beam_search_equals_transformers_with_any_number_of_end_tokens(ends, penalty, tmp_path):
    theirs, prompts = write("llama", tmp_path), torch.randint(3, 40, (30, 5))
    options = {"max_new_tokens": 8, "length_penalty": penalty}
    found = generate(load_pretrained(tmp_path), prompts, beams=3, end_tokens=ends, **options)
    expected = theirs.generate(prompts, num_beams=3, eos_token_id=ends, **options)
    for ours, row in zip(found[:, 5:].tolist(), expected[:, 5:].tolist(), strict=True):
        length = next((i + 1 for i, token in enumerate(row) if token in ends), 8)
        assert ours[:length] == row[:length]


@pytest.mark.parametrize("format", ["course", "transformers"])
def test_a_saved_model_stops_at_its_new_tokenizers_end_token(format, tmp_path):
    write("llama", tmp_path / "a")
    words = Tokenizer(models.WordLevel({f"t{i}": i for i in range(40)}, "t0"))
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="t7")
    save_model(
        model := load_pretrained(tmp_path / "a"), tmp_path / "b", format, tokenizer=tokenizer
    )
    assert load_pretrained(tmp_path / "b").config.end_tokens == (7,)
    assert hf.GenerationConfig.from_pretrained(tmp_path / "b").eos_token_id == 7
    assert model.config.end_tokens == (2,)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_tokenizer_in_older_files_is_downloaded_and_read_whole(family, tmp_path):
    write(family, tmp_path / "hub")
    files = {
        "bert": {"vocab.txt": "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n"},
        "gpt2": {
            "vocab.json": json.dumps({t: i for i, t in enumerate([*"abcdef", "<|endoftext|>"])}),
            "merges.txt": "#version: 0.2\n",
        },
    }[family] | {"added_tokens.json": '{"<new>": 7}'}
    for name, text in files.items():
        (tmp_path / "hub" / name).write_text(text, encoding="utf-8")
    expected = hf.AutoTokenizer.from_pretrained(tmp_path / "hub")("a<new>b").input_ids
    (tmp_path / "here").mkdir()
    for path in {path for pattern in hub.FILES for path in (tmp_path / "hub").glob(pattern)}:
        path.rename(tmp_path / "here" / path.name)
    assert hub.load_tokenizer(tmp_path / "here")("a<new>b").input_ids == expected and 7 in expected


def test_a_peft_adapter_is_named(tmp_path):
    content = '{"base_model_name_or_path": "some/base"}'
    (tmp_path / "adapter_config.json").write_text(content, encoding="utf-8")
    with pytest.raises(CourseError, match="PEFT adapter for some/base.*merge_and_unload"):
        load_pretrained(tmp_path)
