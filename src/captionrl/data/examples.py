"""A seeded sample of test images, on which every method's captions are shown side by side."""

import random
from pathlib import Path

from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource

COUNT = 6
SIDE = 320


def copy_examples(dataset: Dataset, source: ImageSource, folder: Path) -> None:
    """Each is saved as <image id>.png."""
    rows = dataset.rows("test").tolist()
    folder.mkdir(parents=True, exist_ok=True)
    for row in random.Random(0).sample(rows, min(COUNT, len(rows))):
        picture = source.open(dataset.files[row])
        picture.thumbnail((SIDE, SIDE))
        picture.save(folder / f"{dataset.ids[row]}.png")
