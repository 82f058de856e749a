"""All 616,767 COCO 2014 captions, which pycocoevalcap ships inside its SPICE jar."""

import re
from functools import cache

from captionrl.data.caption_files import coco_captions
from captionrl.data.references import References
from captionrl.data.vocabulary import Vocabulary

TRAINING_IMAGES = 113_287


@cache
def raw_captions() -> dict[int, list[str]]:
    """Captions by image id, train2014 first."""
    return coco_captions("train2014") | coco_captions("val2014")


def simple_tokens(caption: str) -> list[str]:
    """Lower case without punctuation, close to the tokens of Karpathy's file."""
    return re.sub(r"[^a-z0-9\s]", "", caption.lower().replace("-", " ")).split()


@cache
def training_set() -> tuple[Vocabulary, References]:
    """As many images as the Karpathy split trains on."""
    images = [[simple_tokens(raw) for raw in image] for image in list(raw_captions().values())[:TRAINING_IMAGES]]
    vocabulary = Vocabulary.count(caption for image in images for caption in image)
    return vocabulary, References.encode(images, vocabulary.words)
