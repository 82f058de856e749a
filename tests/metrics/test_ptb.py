"""The tokenizer against the Java one that pycocoevalcap runs."""

import random
import re

import pytest

from captionrl.data.caption_files import coco_captions
from captionrl.data.ptb import tokenize
from captionrl.evaluation.official import official_tokenize

AWKWARD = [
    "A man's dogs' toys aren't (really) HIS, y'all; he cannot say \"gonna\" at 5:30pm.",
    "St. Paul's Ave. is 1 1/2 miles from the U.S. embassy, no. 5, etc.and a t.v. too",
    "A black-and-white double-decker w/ AT&T, M&Ms &amp; 1,000 3.5-inch disks for $5 or £3",
    "hors d'oeuvres at 3 o'clock, rock'n'roll from the '90s, Dunkin' Donuts",
    "It’s a “café” — in İstanbul… isn’t it?!",
    "a sink.Next to it a bench., and plan B. The end",
    "a ||| b|||c :) :-( ^_^ <eos> <a href='x y'> [UNK] {x} #tag @me",
    "see http://example.com/a?b=1, www.example.org or me@example.com (555) 123-4567",
    "猫が好き。 Привет, мир! नमस्ते مرحبا 😀 ☺ ❤️ a😀b",
    "one\ntwo\rthree\vfour\ffive\u2028six\u2029seven\x85eight\tnine\xa0ten\x00eleven\ud83d",
    "",
    " ... ",
]

PARTS = """
    a dog The cat's don't St. no. 5 1/2 3.5 1,000 t.v. x-ray café 猫 привет नमस्ते 😀 ||| ( ) [ ] " ' ’ “ ” - -- — …
    ... . , ; : ! ? / & $ % # * + = < > @ _ it’s B. 10 cannot"""


def differing(captions):
    # A neighbour after each, because Java reads ahead into the next caption.
    official = official_tokenize({number: [caption, "A dog"] for number, caption in enumerate(captions)})
    return [
        (caption, ours, official[number][0])
        for number, caption in enumerate(captions)
        if (ours := " ".join(tokenize(caption))) != official[number][0]
    ]


def test_known_tokens():
    tokens = ["the", "dog", "is", "n't", "on", "main", "st.", "-lrb-", "1\xa01/2", "blocks", "away", "-rrb-"]
    assert tokenize('The "dog" isn\'t on Main St. (1 1/2 blocks\naway).') == tokens


def test_awkward_captions(java):
    assert differing(AWKWARD) == []


def test_generated_captions(java):
    draw, parts = random.Random(0), PARTS.split()
    captions = [
        "".join(draw.choice(parts) + draw.choice(["", " ", " "]) for _ in range(draw.randint(1, 8)))
        for _ in range(5_000)
    ]
    assert len(differing(captions)) <= 5


@pytest.mark.slow
def test_all_of_coco(java):
    images = coco_captions("train2014") | coco_captions("val2014")
    official = official_tokenize(images)
    pairs = [pair for image, captions in images.items() for pair in zip(captions, official[image], strict=True)]
    different = [caption for caption, expected in pairs if " ".join(tokenize(caption)) != expected]
    assert len(pairs) == 616_767
    assert len(different) <= 8
    # Whether Java keeps this full stop depends on the caption that follows.
    assert all(re.search(r"\b[A-Za-z]\.\s*$", caption) for caption in different)
