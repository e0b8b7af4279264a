import pytest

from course_lib.datasets import PAD, Vocabulary, captions, images, sentences, text, translation
from course_lib.errors import Unavailable


def real(reader):
    try:
        return reader()
    except Unavailable:
        pytest.skip("needs the data in COURSE_DATA")


@pytest.mark.long
def test_sst2():
    data = real(sentences.sst2)
    assert [len(part) for part in (data.train, data.validation, data.test)] == [6920, 872, 1821]
    assert sum(label for _, label in data.train) == 3610


@pytest.mark.long
def test_tiny_shakespeare():
    data = real(text.tiny_shakespeare)
    assert (len(data.train), len(data.validation), len(set(data.train))) == (1003854, 111540, 65)


@pytest.mark.long
def test_multi30k_drops_the_two_missing_translations():
    data = real(translation.multi30k)
    assert [len(part) for part in (data.train, data.validation, data.test)] == [28998, 1014, 1000]
    assert not any("\t" in german or "\xa0" in german for _, german in data.train)


@pytest.mark.long
def test_a_photograph_has_five_captions_in_no_order_of_length():
    data = real(captions.flickr)
    assert [len(part) for part in (data.train, data.validation, data.test)] == [29000, 1014, 1000]
    assert {len(five) for five in data.train} == {5}
    assert 0.45 < sum(len(five[0]) > len(five[4]) for five in data.train) / 29000 < 0.55


@pytest.mark.long
def test_fashion_mnist():
    data = real(images.fashion_mnist)
    parts = (data.train, data.validation, data.test)
    assert [pixels.shape for pixels, _ in parts] == [(n, 1, 28, 28) for n in (7000, 1000, 2000)]
    assert sum(labels.bincount() for _, labels in parts).tolist() == [1000] * 10


def test_stand_ins_do_not_leak_their_test_split():
    for data in (sentences.docstrings(), translation.grammar()):
        assert data.stand_in and len(data.test) > 50
        assert not {str(x) for x, _ in data.train} & {str(x) for x, _ in data.test}


def test_the_grammar_has_case_and_verb_final_clauses():
    for english, german in translation.grammar().train:
        if english.endswith("the dog."):
            assert german.endswith("den Hund.")
        if "who sees" in english:
            assert "sieht," in german


def test_vocabulary():
    vocabulary = Vocabulary(["b", "a", "b", "c", "b", "a", "<pad>", "<pad>"], min_count=2)
    assert vocabulary.tokens == ["<pad>", "<unk>", "b", "a"]
    assert vocabulary.decode(vocabulary.encode(["a", "c"])) == ["a", "<unk>"]
    assert PAD not in vocabulary.encode(["<pad>"])
