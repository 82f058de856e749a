"""Karpathy's dataset_coco.json: COCO's captions, tokenized, with the usual split."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from captionrl.errors import UserError

FILE_NAME = "dataset_coco.json"
SPLITS = {"train": "train", "restval": "train", "val": "val", "test": "test"}


@dataclass(frozen=True)
class Image:
    id: int | str  # Images without a number go by their file.
    file: str  # From the root of COCO, such as val2014/COCO_val2014_000000000042.jpg.
    split: str
    raw: list[str]
    tokens: list[list[str]]


def read_karpathy(path: Path) -> list[Image]:
    """Read the JSON file, or the zip that it is published in."""
    try:
        content = (zipfile.Path(path, FILE_NAME) if path.suffix == ".zip" else path).read_bytes()
        images = [
            Image(
                int(entry["cocoid"]),
                f"{entry['filepath']}/{entry['filename']}",
                SPLITS[entry["split"]],
                [sentence["raw"] for sentence in entry["sentences"]],
                [sentence["tokens"] for sentence in entry["sentences"]],
            )
            for entry in json.loads(content)["images"]
        ]
    except KeyError as error:
        raise UserError(f"{path} is not laid out as Karpathy's {FILE_NAME}: no field or split {error}") from error
    except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as Karpathy's {FILE_NAME}: {error}") from error
    seen = set()
    for image in images:
        if image.id in seen:
            raise UserError(f"{path} lists image {image.id} twice.")
        if not image.raw:
            raise UserError(f"{path} has no caption for image {image.id}.")
        seen.add(image.id)
    return images
