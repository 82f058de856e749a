"""A user's captions, grouped by image, tokenized and split."""

import hashlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from captionrl.config.settings import Data, Language
from captionrl.data.caption_files import MAX_REFERENCES, ImageId, plain_id
from captionrl.data.karpathy import Image
from captionrl.data.language import TOKENIZERS, detect_language
from captionrl.data.own.entries import Entry
from captionrl.data.own.folder import ImageFolder
from captionrl.data.own.formats import read_entries
from captionrl.data.splits import SPLITS
from captionrl.errors import UserError

LEAST = 2  # Images in a split. CIDEr needs two.


class Collection:
    def __init__(self, captions: Path, images: Path | None, data: Data) -> None:
        """Without `images`, files are looked for beside the captions."""
        entries = read_entries(captions)
        self.path, self.data, self.folder = captions, data, ImageFolder(images or captions.parent)
        files: dict[str, str] = {}
        self.entries: dict[str, list[Entry]] = defaultdict(list)  # By file.
        for entry in entries:
            if entry.name not in files:
                files[entry.name] = self.folder.find(entry.name, entry.where)
            self.entries[files[entry.name]].append(entry)
        for file, found in self.entries.items():
            if len(found) > MAX_REFERENCES:
                raise UserError(f"{captions}: {file} has {len(found)} captions. The limit is {MAX_REFERENCES}.")
        if any(entry.split for entry in entries) and (bare := next((e for e in entries if not e.split), None)):
            raise UserError(f"{bare.where}: {bare.name} has no split, but other images have one.")
        self.language: Language = (
            detect_language([entry.caption for entry in entries]) if data.language == "auto" else data.language
        )

    @cached_property
    def copies(self) -> list[list[str]]:
        return self.folder.copies(self.entries)

    def _place(self, file: str) -> float:
        """In [0, 1). It depends on no other image, so adding images moves none."""
        return int.from_bytes(hashlib.sha256(f"{self.data.seed}/{file}".encode()).digest()[:6]) / 2**48

    @cached_property
    def splits(self) -> dict[str, str]:
        """By file. A held-out split that the captions do not give is drawn from the training images."""
        splits = {file: entries[0].split or "train" for file, entries in self.entries.items()}
        absent = [split for split in ("val", "test") if split not in splits.values()]
        first_copy = {file: group[0] for group in self.copies for file in group}  # Copies stay together.
        places = {file: self._place(first_copy.get(file, file)) for file in splits if splits[file] == "train"}
        for split in absent:  # Validation takes the low end, and the test the high end.
            distances = {file: place if split == "val" else 1 - place for file, place in places.items()}
            limit = max([self.data.held_out, *sorted(set(distances.values()))[:LEAST]])
            splits |= {file: split for file, distance in distances.items() if distance <= limit}
        return splits

    def listed_twice(self) -> list[Entry]:
        """For each image that the captions put in two splits, the entry that names the second."""
        others = ([each for each in found if each.split != found[0].split] for found in self.entries.values())
        return [found[0] for found in others if found]

    def copied_across(self) -> list[list[str]]:
        """Groups of identical files that are not all in one split."""
        return [group for group in self.copies if len({self.splits[file] for file in group}) > 1]

    def images(self) -> list[Image]:
        """Training images first."""
        tokenize, images = TOKENIZERS[self.language], []
        files: dict[ImageId, str] = {}
        for file, entries in sorted(self.entries.items()):
            tokens = [tokenize(entry.caption) for entry in entries]
            if not all(tokens):
                raise UserError(f"{entries[tokens.index([])].where}: the caption has no words.")
            image_id = plain_id(file if entries[0].id is None else entries[0].id, "image_id", entries[0].where)
            if (other := files.setdefault(image_id, file)) != file:
                raise UserError(f"{entries[0].where}: {other} and {file} have the same id, {image_id}.")
            images.append(Image(image_id, file, self.splits[file], [entry.caption for entry in entries], tokens))
        return sorted(images, key=lambda image: SPLITS.index(image.split))

    def training_ready(self) -> list[Image]:
        """`images`, unless the split cannot be trusted or trained on."""
        if twice := self.listed_twice():
            raise UserError(f"{twice[0].where}: {twice[0].name} is in two splits, as are {len(twice) - 1} more images.")
        if copied := self.copied_across():
            listed = "".join(f"\n  {', '.join(f'{file} ({self.splits[file]})' for file in group)}" for group in copied)
            raise UserError(f"{self.path} puts copies of one image in two splits. Keep each in one:{listed}")
        sizes = {split: list(self.splits.values()).count(split) for split in SPLITS}
        if min(sizes.values()) < LEAST:
            raise UserError(f"{self.path} gives {sizes} images, and each split needs at least {LEAST}.")
        return self.images()
