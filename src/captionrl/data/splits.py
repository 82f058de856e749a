"""Chooses which images train, validate and test."""

import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from captionrl.config.settings import Data
from captionrl.data.caption_files import ImageId
from captionrl.data.karpathy import Image
from captionrl.errors import UserError

SPLITS = ("train", "val", "test")
UNSCORED = "unscored"  # Images that are captioned only for the COCO test server.


def read_subset(path: Path) -> dict[ImageId, str]:
    """Read lines of `image_id,split` under a header."""
    splits: dict[ImageId, str] = {}
    for line, text in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").lower().splitlines(), 1):
        cells = sorted(cell for cell in re.split(r'[\s,;|"]+', text) if cell)  # Digits sort first.
        heading = not splits and not all(cell.isdecimal() or cell in SPLITS for cell in cells)
        if heading or not cells:
            continue
        if len(cells) != 2 or not cells[0].isdecimal() or cells[1] not in SPLITS:
            raise UserError(
                f"{path}, line {line}: expected an image id, a comma and train, val or test, in UTF-8; "
                f"found {text[:60]!r}."
            )
        if int(cells[0]) in splits:
            raise UserError(f"{path}, line {line}: image {cells[0]} is listed twice.")
        splits[int(cells[0])] = cells[1]
    return splits


def slides_split(images: list[Image], data: Data) -> dict[ImageId, str]:
    """Hold out seeded val2014 images. Karpathy's test images all train, so none of them is ever scored."""
    candidates = sorted(image.id for image in images if image.file.startswith("val2014/") and image.split != "test")
    random.Random(data.seed).shuffle(candidates)
    held_out = [split for split in ("val", "test") for _ in range((data.sizes or {})[split])]
    return {image.id: "train" for image in images} | dict(zip(candidates, held_out, strict=False))


def choose_split(images: list[Image], data: Data) -> list[Image]:
    """The images that `data` asks for, training images first."""
    if data.subset:
        splits = read_subset(data.subset)
        if absent := sorted(splits.keys() - {image.id for image in images}):
            raise UserError(
                f"{len(absent)} images of {data.subset} are not in the captions file, such as {absent[:5]}."
            )
    elif data.split == "slides":
        splits = slides_split(images, data)
    else:
        splits = {image.id: image.split for image in images}
    sizes = Counter(splits.values())
    if sizes != Counter(data.sizes):
        raise UserError(
            f"The data has {dict(sizes)} images, but data.sizes is {data.sizes}. "
            "For other data, set data.sizes and give the results a `name` and `title` of their own."
        )
    chosen = [replace(image, split=splits[image.id]) for image in images if image.id in splits]
    return sorted(chosen, key=lambda image: (SPLITS.index(image.split), image.id))


def unscored_images(files: list[str]) -> list[Image]:
    """COCO's test2014 images, whose ids are in their names."""
    return [Image(int(Path(file).stem.rpartition("_")[2]), file, UNSCORED, [], []) for file in sorted(files)]
