"""What a run would see of a user's data."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from captionrl.config.settings import Data
from captionrl.data.image_check import image_faults
from captionrl.data.images import ImageSource
from captionrl.data.limits import lost_to_limit, lost_to_threshold, suitable_count, suitable_length
from captionrl.data.own.collection import Collection
from captionrl.data.splits import SPLITS
from captionrl.data.vocabulary import SPECIAL_WORDS, Vocabulary

SHOWN = 20  # Names in each list of the text form.


def inspect(captions: Path, images: Path | None) -> dict[str, Any]:
    """Images are checked if their folder is given, or if some of them lie beside the captions."""
    collection = Collection(captions, images, Data(source="own"))
    found, files = collection.images(), list(collection.entries)
    trained = [image for image in found if image.split == "train"] or found
    training = [tokens for image in trained for tokens in image.tokens]
    held_out = [word for image in found if image.split != "train" for tokens in image.tokens for word in tokens]
    vocabulary, lengths = Vocabulary.count(training), np.array([len(tokens) for tokens in training])
    min_count, max_length = suitable_count(vocabulary), suitable_length(lengths)
    known = set(vocabulary.frequent(min_count))
    checked = bool(images or collection.folder.stamps(files))
    faults = image_faults(ImageSource([collection.folder.path]), files, os.cpu_count() or 1) if checked else {}
    twice = [entry.name for entry in collection.listed_twice()]
    return {
        "images": len(found),
        "captions": sum(len(image.raw) for image in found),
        "splits": {split: sum(image.split == split for image in found) for split in SPLITS},
        "language": collection.language,
        "vocabulary": {
            "min_count": min_count,
            "words": len(known) - len(SPECIAL_WORDS),
            "coverage": 1 - lost_to_threshold(vocabulary, min_count),
            "held_out_coverage": sum(word in known for word in held_out) / max(1, len(held_out)),
        },
        "lengths": {
            "mean": float(lengths.mean()),
            "longest": int(lengths.max()),
            "max_length": max_length,
            "coverage": 1 - lost_to_limit(lengths, max_length),
        },
        "images_checked": checked,
        "missing": sorted(faults),
        "causes": faults,
        "in_two_splits": sorted({*twice, *(file for group in collection.copied_across() for file in group)}),
    }


def _listed(title: str, names: list[str]) -> str:
    lines = [*names[:SHOWN], *[f"and {len(names) - SHOWN} more, which --json lists"] * (len(names) > SHOWN)]
    return "\n  ".join([f"{title}: {len(names) or 'none'}", *lines])


def as_text(report: dict[str, Any]) -> str:
    faults = [f"{file}: {cause}" for file, cause in report["causes"].items()]
    english = "" if report["language"] == "english" else " METEOR and SPICE_approx are for English, so are left out."
    lines = [
        f"{report['images']:,} images with {report['captions']:,} captions",
        "Split: {train:,} train, {val:,} val, {test:,} test".format(**report["splits"]),
        f"Tokens: {report['language']}.{english}",
        "Vocabulary: {words:,} tokens seen at least {min_count}×, which cover {coverage:.1%} of the training text "
        "and {held_out_coverage:.1%} of the rest".format(**report["vocabulary"]),
        "Lengths: mean {mean:.1f}, longest {longest}. A limit of {max_length} keeps {coverage:.1%} of the text".format(
            **report["lengths"]
        ),
        _listed("Missing or unreadable", faults) if report["images_checked"] else "Images: not checked (--images DIR)",
        _listed("In two splits", report["in_two_splits"]),
    ]
    return "\n".join(lines)
