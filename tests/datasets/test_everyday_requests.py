"""The model-written requests of lecture 15."""

import re

from course_lib.datasets.everyday_requests import Example, everyday_requests, read_example

DATA = everyday_requests()


def mentions(text, answer):
    return re.search(rf"\b{answer}\b", text, re.IGNORECASE) is not None


def test_the_brackets_give_the_accepted_answers():
    assert read_example("Days?", "It has [seven/7] days.") == Example(
        "Days?", "It has seven days.", ("seven", "7")
    )
    assert read_example("Hello!", "Hello.").answers == ()


def test_no_request_is_in_two_splits():
    requests = [example.request.lower() for example in DATA.train + DATA.validation + DATA.test]
    assert len(set(requests)) == len(requests) == 128 + 32 + 80


def test_a_held_out_request_has_an_answer_that_repeating_it_does_not_give():
    for example in DATA.validation + DATA.test:
        assert mentions(example.reply, example.answers[0])
        assert not any(mentions(example.request, answer) for answer in example.answers), example


def test_no_held_out_answer_is_the_answer_to_a_training_request():
    trained = {answer.lower() for example in DATA.train for answer in example.answers}
    held_out = {a.lower() for example in DATA.validation + DATA.test for a in example.answers}
    assert trained & held_out == set()


def test_no_demonstration_has_a_held_out_answer_beside_a_word_of_its_question():
    question_words = {"what", "which", "how", "are", "color"}
    for asked in DATA.validation + DATA.test:
        topic = set(re.findall(r"[a-z]{3,}", asked.request.lower())) - question_words
        for shown in DATA.train:
            text = f"{shown.request} {shown.reply}"
            has_answer = any(mentions(text, answer) for answer in asked.answers)
            assert not (has_answer and any(mentions(text, word) for word in topic)), (asked, shown)
