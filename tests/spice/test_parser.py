from itertools import pairwise, permutations
from random import Random
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from captionrl.data.karpathy import Image
from captionrl.errors import UserError
from captionrl.metrics.spice.curriculum import choose_captions, training_captions
from captionrl.metrics.spice.features import describe_words
from captionrl.metrics.spice.parser import load_weights, parse, save_weights, shipped_weights
from captionrl.metrics.spice.perceptron import train
from captionrl.metrics.spice.syntax import NO_HEAD
from captionrl.metrics.spice.treebank import Treebank
from tests.spice.notation import read_tree

# "On" belongs to the verb and "with" to the noun, so tags alone cannot decide the tree.
PATTERNS = (
    "a/d/_/{0} {0}/n/subj/holds holds/vs the/d/_/{1} {1}/n/obj/holds on/p/prep/holds {2}/n/pobj/on",
    "a/d/_/{0} {0}/n/subj/holds holds/vs the/d/_/{1} {1}/n/obj/holds with/p/prep/{1} {2}/n/pobj/with",
    "a/d/_/{0} small/adj/adj/{0} {0}/n holding/ving/acl/{0} the/d/_/{1} {2}/n/compound/{1} {1}/n/obj/holding",
)
NOUNS = list(permutations(["man", "girl", "plate", "cup", "grass"], 3))
# Rare words, whose spelling says nothing, show the parser what to do with a new word.
NOUNS += [["".join(Random(3 * row + slot).sample(ascii_lowercase, 5)) for slot in range(3)] for row in range(60)]


def tiny_treebank(nouns):
    return Treebank.collect(read_tree(pattern.format(*three)) for three in nouns for pattern in PATTERNS)


def parsed(treebank, weights):
    return parse(treebank.captions, describe_words(treebank.words, weights.known, weights.usual_tags), weights)


def test_training_generalises_to_new_words_after_a_trip_through_files(tmp_path):
    tiny_treebank(NOUNS).save(tmp_path / "treebank")
    save_weights(tmp_path / "weights.npz", train(Treebank.load(tmp_path / "treebank")))
    unseen = tiny_treebank([("pilot", "tray", "sand"), ("girl", "vase", "cup")])
    np.testing.assert_array_equal(parsed(unseen, load_weights(tmp_path / "weights.npz")), unseen.trees)


def test_training_is_repeatable():
    for first, second in zip(*(train(tiny_treebank(NOUNS), epochs=2) for _ in range(2)), strict=True):
        np.testing.assert_array_equal(first, second)


def test_weights_of_another_format_are_refused(tmp_path):
    np.savez(tmp_path / "weights.npz", format=99)
    with pytest.raises(UserError, match="format version 99"):
        load_weights(tmp_path / "weights.npz")


def test_shipped_weights_parse_plain_captions():
    treebank = Treebank.collect(
        read_tree(tree)
        for tree in (
            "a/d/_/dog brown/adj/adj/dog dog/n/subj/runs runs/vs on/p/prep/runs the/d/_/beach beach/n/pobj/on",
            "two/num/num/men men/ns holding/ving/acl/men tennis/n/compound/rackets rackets/ns/obj/holding",
            "a/d/_/cart cart/n/passive/pulled is/vs/_/pulled pulled/vn by/p/agent/pulled zorbles/ns/pobj/by",
        )
    )
    np.testing.assert_array_equal(parsed(treebank, shipped_weights()), treebank.trees)


@given(st.lists(st.lists(st.sampled_from(["a", "dog", "on", "and", "runs", "UNK"]) | st.text(), max_size=25)))
def test_any_words_make_one_tree(captions):
    treebank = Treebank.collect([(word, 0, 0, 0) for word in caption] for caption in captions)
    all_heads = parsed(treebank, shipped_weights()).heads.tolist()
    for start, end in pairwise(treebank.captions.starts):
        heads = all_heads[start:end]
        assert heads.count(NO_HEAD) == min(1, len(heads))
        ancestors = heads
        for _ in heads:
            ancestors = [NO_HEAD if word == NO_HEAD else heads[word] for word in ancestors]
        assert set(ancestors) <= {NO_HEAD}


def test_only_training_images_teach_and_in_both_tokenizations():
    splits = ["train", "val", "test", "train"]
    images = [Image(n, "", split, [f"A {split} dog's toy."], [["a", split, "dogs"]]) for n, split in enumerate(splits)]
    assert training_captions(images) == [["a", "train", "dogs"], ["a", "train", "dog", "'s", "toy"]]


def test_the_curriculum_has_fluent_and_faulty_captions():
    captions = [list("abcdefgh"), list("ijklmnop"), []]
    chosen = choose_captions(captions, fluent=10, faulty=100, seed=0)
    assert sorted(chosen[:2]) == captions[:2]
    assert len(chosen) == 102 and all(chosen)
    assert sum(caption not in captions for caption in chosen) > 80
    assert any("UNK" in caption for caption in chosen) and any(len(caption) > 16 for caption in chosen)
    assert chosen == choose_captions(captions, fluent=10, faulty=100, seed=0)
