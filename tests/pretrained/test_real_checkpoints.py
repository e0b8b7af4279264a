import pytest
import torch
import transformers as hf

from course_lib import load_pretrained
from course_lib.models import count_parameters
from course_lib.pretrained.hub import locate
from tests.pretrained.agreement import compare


@pytest.mark.real_checkpoints
@pytest.mark.parametrize(
    ("name", "oracle", "parameters"),
    [
        ("google-bert/bert-base-uncased", hf.BertModel, 109_482_240),
        ("google/bert_uncased_L-2_H-128_A-2", hf.BertModel, 4_385_920),
        ("sentence-transformers/all-MiniLM-L6-v2", hf.BertModel, 22_713_216),
        ("openai-community/gpt2", hf.GPT2LMHeadModel, 124_439_808),
        ("google-t5/t5-small", hf.T5ForConditionalGeneration, 60_506_624),
        ("google/vit-base-patch16-224", hf.ViTForImageClassification, 86_567_656),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", hf.LlamaForCausalLM, 134_515_008),
    ],
)
def test_a_published_model_agrees_with_transformers(name, oracle, parameters):
    ours = load_pretrained(name)
    assert count_parameters(ours) == parameters
    compare(ours, oracle.from_pretrained(locate(name), dtype=torch.float32), new_tokens=12)
