import pytest

from captionrl.data.dataset import Dataset, write_dataset
from captionrl.data.function_words import ends_badly
from captionrl.data.karpathy import Image
from captionrl.evaluation.behaviour import Behaviour, repeats_phrase


@pytest.mark.parametrize(
    ("caption", "bad"),
    [
        ("a bed with a blanket and in the of it", True),
        ("a bedroom with a bed and in the middle of", True),
        ("a man on a bench with a", True),
        ("", True),
        ("a plate with food on it", False),
        ("a cake with a knife next to it", False),
        ("a bed in a green field with a tree", False),
    ],
)
def test_endings(caption, bad):
    assert ends_badly(caption.split()) == bad


@pytest.mark.parametrize(
    ("caption", "repeats"),
    [("a keyboard with a keyboard on it", True), ("a red red bus", True), ("a cat on a bed on a rug", False)],
)
def test_repeats(caption, repeats):
    assert repeats_phrase(caption.split()) == repeats


def test_the_measures_of_a_set_of_captions(tmp_path):
    images = [
        Image(1, "1.jpg", "train", ["A dog."], [["a", "dog"]]),
        Image(2, "2.jpg", "val", ["A cat."], [["a", "cat"]]),
    ]
    write_dataset(images, tmp_path, "english")
    found = Behaviour(Dataset(tmp_path))(["A dog.", "a dog", "a cat", "a dog and a dog with a"])
    assert found == {
        "bad_endings": 0.25,
        "repeats": 0.25,
        "copies": 0.5,
        "distinct": 0.75,
        "vocabulary": 5,
        "length": 3.25,
    }
