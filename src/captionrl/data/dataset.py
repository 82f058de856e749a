"""The prepared data set: its images, vocabulary, encoded training captions and held-out references."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np

from captionrl.config.settings import Language
from captionrl.data.caption_files import ImageId
from captionrl.data.karpathy import Image
from captionrl.data.references import References
from captionrl.data.vocabulary import Vocabulary
from captionrl.files import check_format, load_arrays, read_json, save_arrays, write_json

FORMAT = 1


def write_dataset(images: list[Image], folder: Path, language: Language, known_words: Sequence[str] = ()) -> None:
    """`images` lists training images first, so an image has one index in references and features alike."""
    training = [image.tokens for image in images if image.split == "train"]
    vocabulary = Vocabulary.count((caption for captions in training for caption in captions), known_words)
    arrays = vars(References.encode(training, vocabulary.words)).copy()
    del arrays["words"]
    save_arrays(folder / "captions", arrays, FORMAT)
    write_json(folder / "vocabulary.json", asdict(vocabulary))
    for split in ("val", "test"):
        held_out = [image for image in images if image.split == split]
        captions = [(image.id, raw) for image in held_out for raw in image.raw]
        annotations = [{"id": n, "image_id": id_, "caption": raw} for n, (id_, raw) in enumerate(captions)]
        listed = [{"id": image.id, "file_name": image.file} for image in held_out]
        write_json(folder / f"references_{split}.json", {"info": {}, "images": listed, "annotations": annotations})
    columns = {key: [getattr(image, key) for image in images] for key in ("id", "file", "split")}
    write_json(folder / "images.json", {"format": FORMAT, "language": language, **columns})


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        images = read_json(folder / "images.json")
        check_format(folder, images["format"], FORMAT)
        self.language: Language = images["language"]
        self.ids: list[ImageId] = images["id"]
        self.files: list[str] = images["file"]
        self._splits = np.array(images["split"])

    def rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(self._splits == split)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(**read_json(self.folder / "vocabulary.json"))

    @cached_property
    def training_references(self) -> References:
        return References(self.vocabulary.words, **load_arrays(self.folder / "captions", FORMAT))

    @property
    def lengths(self) -> np.ndarray:
        """Of the training captions."""
        return np.diff(self.training_references.caption_starts)

    def references_file(self, split: str) -> Path:
        """The raw captions of `val` or `test`, as COCO annotations."""
        return self.folder / f"references_{split}.json"

    def references(self, split: str) -> dict[ImageId, list[str]]:
        captions = defaultdict(list)
        for annotation in read_json(self.references_file(split))["annotations"]:
            captions[annotation["image_id"]].append(annotation["caption"])
        return dict(captions)

    def checksums(self) -> dict[str, str]:
        paths = [
            self.folder / "images.json",
            self.folder / "vocabulary.json",
            *map(self.references_file, ("val", "test")),
        ]
        paths += sorted(self.folder.glob("captions/*.npy"))
        return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
