import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from captionrl.config.settings import Data
from captionrl.data.dataset import Dataset, write_dataset
from captionrl.data.karpathy import Image, read_karpathy
from captionrl.data.limits import limit_warnings, suitable_count, suitable_length
from captionrl.data.splits import choose_split, read_subset
from captionrl.data.vocabulary import Vocabulary
from captionrl.errors import UserError
from captionrl.metrics.reward import prepare_tables
from tests.stores import ROOT

SPLITS = ["train"] * 20 + ["val"] * 10 + ["test"] * 10
SIZES = dict(Counter(SPLITS))


def images():
    captions = [[f"a dog number{n % 7} in {split}", "a dog"] for n, split in enumerate(SPLITS)]
    return [
        Image(n, f"{'train' if n < 12 else 'val'}2014/{n}.jpg", split, raw, [text.split() for text in raw])
        for n, (split, raw) in enumerate(zip(SPLITS, captions, strict=True))
    ]


def test_no_held_out_caption_reaches_the_vocabulary_or_the_reward(tmp_path):
    other = [
        each if each.split == "train" else replace(each, raw=["a cat"], tokens=[["a", "cat"]]) for each in images()
    ]
    trained_on = []
    for name, listed in (("first", images()), ("second", other)):
        write_dataset(choose_split(listed[::-1], Data(sizes=SIZES)), tmp_path / name, "english")
        dataset = Dataset(tmp_path / name)
        for metric in ("cider", "bleu"):
            prepare_tables(metric, dataset.training_references, tmp_path / name / metric)
        trained_on.append([dataset.vocabulary, *(path.read_bytes() for path in sorted(dataset.folder.rglob("*.npy")))])
    assert trained_on[0] == trained_on[1] and len(trained_on[0]) > 6
    assert "train" in dataset.vocabulary.words and not {"val", "test", "cat"} & set(dataset.vocabulary.words)
    assert dataset.references("val") == {n: ["a cat"] for n in range(20, 30)}


def test_the_slides_split_is_seeded_and_scores_none_of_karpathys_test_images():
    def held_out(seed):
        split = choose_split(images(), Data(split="slides", sizes={"train": 33, "val": 4, "test": 3}, seed=seed))
        return {image.id for image in split if image.split != "train"}

    assert held_out(0) == held_out(0) != held_out(1)
    assert all(held_out(seed) <= set(range(12, 30)) for seed in range(10))


def test_other_data_is_refused_under_a_presets_name():
    with pytest.raises(UserError, match="`name` and `title` of their own"):
        choose_split(images()[1:], Data(sizes=SIZES))


def test_restval_trains_and_a_broken_file_is_named(tmp_path):
    entry = {"cocoid": 1, "filepath": "val2014", "filename": "1.jpg", "split": "restval"}
    sentences = {"sentences": [{"raw": "A dog.", "tokens": ["a", "dog"]}]}
    (path := tmp_path / "dataset_coco.json").write_text(json.dumps({"images": [entry | sentences]}))
    assert read_karpathy(path) == [Image(1, "val2014/1.jpg", "train", ["A dog."], [["a", "dog"]])]
    for entries, cause in (([entry], "'sentences'"), ([entry | sentences] * 2, "twice")):
        path.write_text(json.dumps({"images": entries}))
        with pytest.raises(UserError, match=f"dataset_coco.json.*{cause}"):
            read_karpathy(path)


@pytest.mark.parametrize(
    "text",
    [
        "image_id,split\n7,train\n9,val\n",
        "\ufeffImage_ID;Split\r\n\r\n7; Train\r\n9;VAL",
        "My 2 images\ntrain\t7\nval\t9",
    ],
)
def test_a_subset_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "subset.csv").write_bytes(text.encode())
    assert read_subset(tmp_path / "subset.csv") == {7: "train", 9: "val"}


def test_coco_small_is_the_shared_sample(shared):
    sample = read_karpathy(shared / "coco-sample/dataset_coco.json")
    assert read_subset(ROOT / "workflow/presets/coco-small.csv") == {image.id: image.split for image in sample}


def test_fine_tuning_keeps_the_ids_of_known_words():
    vocabulary = Vocabulary.count([["new", "new", "rare", "b"]], known=["<eos>", "UNK", "a", "b"])
    assert vocabulary.frequent(2) == ["<eos>", "UNK", "a", "b", "new"]
    assert vocabulary.target_counts(5, captions=1).tolist() == [1, 1, 0, 1, 2]


def test_limits_that_lose_much_of_the_text_are_avoided_or_reported():
    vocabulary = Vocabulary.count([["often"] * 60, ["thrice"] * 3, *[[f"twice{n}"] * 2 for n in range(18)], ["once"]])
    lengths = np.array([30] * 199 + [90])
    assert (suitable_count(vocabulary), suitable_length(lengths)) == (2, 31)
    assert limit_warnings(vocabulary, lengths, 2, 31) == []
    first, second = limit_warnings(vocabulary, lengths, 6, 16)
    assert "min_count 6 turns into UNK 40%" in first and "max_length 16 cuts off 47%" in second
