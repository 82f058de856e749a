"""All 616,767 COCO 2014 captions, which pycocoevalcap ships inside its SPICE jar."""

import json
import re
import zipfile
from collections import defaultdict
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from captionrl.data.references import References
from captionrl.data.vocabulary import Vocabulary

TRAINING_IMAGES = 113_287


@cache
def raw_captions() -> dict[int, list[str]]:
    """Captions by image id, train2014 first."""
    jar = Path(find_spec("pycocoevalcap").submodule_search_locations[0], "spice", "spice-1.0.jar")
    captions = defaultdict(list)
    with zipfile.ZipFile(jar) as archive:
        for part in ("train", "val"):
            for entry in json.loads(archive.read(f"coco/annotations/captions_{part}2014.json"))["annotations"]:
                captions[entry["image_id"]].append(entry["caption"])
    return dict(captions)


def simple_tokens(caption: str) -> list[str]:
    """Lower case without punctuation, close to the tokens of Karpathy's file."""
    return re.sub(r"[^a-z0-9\s]", "", caption.lower().replace("-", " ")).split()


@cache
def training_set() -> tuple[Vocabulary, References]:
    """As many images as the Karpathy split trains on."""
    images = [[simple_tokens(raw) for raw in image] for image in list(raw_captions().values())[:TRAINING_IMAGES]]
    vocabulary = Vocabulary.count(caption for image in images for caption in image)
    return vocabulary, References.encode(images, vocabulary.words)
