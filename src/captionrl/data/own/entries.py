"""What every format of captions comes down to, and the names that its fields go by."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from captionrl.data.caption_files import MAX_CHARACTERS
from captionrl.errors import UserError

# In order of preference, and without case, spaces or punctuation.
IMAGE_FIELDS = (
    *("filename", "filepath", "imagepath", "imagefile", "imagefilename", "imagename", "imgpath", "imgname"),
    *("image", "file", "path", "img", "photo", "picture", "imageid", "imgid", "name", "id"),
)
CAPTION_FIELDS = ("caption", "text", "sentence", "comment", "description", "title", "prompt")
SPLIT_FIELDS = ("split", "set", "subset", "partition")
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True)
class Entry:
    """One caption."""

    where: str  # The file and the place in it, for messages.
    name: str
    caption: str
    split: str | None = None
    id: int | str | None = None


def entry(where: str, name: Any, caption: Any, split: Any = None, image_id: Any = None) -> Entry:
    if not isinstance(name, str | int) or not str(name).strip():
        raise UserError(f"{where}: the image's name is missing.")
    if not isinstance(caption, str) or not caption.strip():
        raise UserError(f"{where}: {name} has no caption.")
    if len(caption) > MAX_CHARACTERS:
        raise UserError(f"{where}: the caption has {len(caption):,} characters. The limit is {MAX_CHARACTERS:,}.")
    label = str(split or "").strip().lower()
    if label and label not in SPLIT_NAMES:
        raise UserError(f"{where}: the split is {split!r}, which is not train, val or test.")
    return Entry(where, str(name).strip(), " ".join(caption.split()), SPLIT_NAMES.get(label), image_id)


@dataclass(frozen=True)
class Columns:
    image: int
    captions: list[int]  # Several if they are numbered, like caption_1 and caption_2.
    split: int | None

    def entries(self, where: str, cells: Sequence[Any]) -> Iterator[Entry]:
        found = [cells[n] if isinstance(cells[n], list) else [cells[n]] for n in self.captions]
        texts = [text for texts in found for text in texts if text is not None and str(text).strip()]
        for text in texts or [None]:
            yield entry(where, cells[self.image], text, None if self.split is None else cells[self.split])


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def find_columns(header: Sequence[str], where: str) -> Columns | None:
    names = list(map(plain_name, header))
    image = next((field for field in IMAGE_FIELDS if field in names), None)
    kinds = {
        field: columns
        for field in CAPTION_FIELDS
        if (columns := [n for n, name in enumerate(names) if re.fullmatch(rf"{field}s?\d*", name)])
    }
    if not image or not kinds:
        return None
    if len(kinds) > 1 and "caption" not in kinds:
        raise UserError(f"{where}: the captions could be in {' or '.join(kinds)}. Rename the right column to caption.")
    if names.count(image) > 1:
        raise UserError(f"{where}: two columns are named {header[names.index(image)].strip()}.")
    split = next((names.index(field) for field in SPLIT_FIELDS if field in names), None)
    return Columns(names.index(image), next(iter(kinds.values())), split)
