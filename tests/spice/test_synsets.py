import pytest

from captionrl.metrics.synsets import base_forms, synsets


@pytest.mark.parametrize(
    ("word", "bases"),
    [
        ("leaves", ["leaf", "leave"]),  # Irregular, so no suffix rule is tried.
        ("dogs", ["dog"]),
        ("boxes", ["box"]),
        ("hoping", ["hope"]),  # The first rule that hits wins, although "hop" is listed too.
        ("boss", []),
        ("as", []),
        ("zorbs", []),
    ],
)
def test_base_forms(word, bases):
    assert base_forms(word) == bases


def test_a_word_has_its_own_synsets_and_its_bases():
    assert synsets("glasses") > synsets("glass")
    assert synsets("glasses") & synsets("spectacles")
    assert 2958343 in synsets("cars") & synsets("automobile")  # WordNet 3.0's first sense of "car".
    assert not synsets("zorb")
