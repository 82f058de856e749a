"""Captions to be scored, and their references, in the JSON files that the field exchanges."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from captionrl.data.karpathy import SPLITS
from captionrl.data.official_files import SPICE_JAR, read_from_jar
from captionrl.errors import UserError
from captionrl.files import read_json, write_json

ImageId = int | str

# METEOR's work grows with the product of two captions' lengths, and CIDEr's with the square of an image's references.
MAX_CHARACTERS = 5_000
MAX_REFERENCES = 200


def read_results(path: Path) -> dict[ImageId, str]:
    """A COCO results file: a list of {"image_id": ..., "caption": ...}."""
    entries = read_json(path)
    if not isinstance(entries, list) or not entries:
        raise UserError(f'{path} must be a list of one or more {{"image_id": ..., "caption": ...}}.')
    captions: dict[ImageId, str] = {}
    for where, entry in _numbered(entries, f"{path}, entry"):
        image = _image_id(entry, "image_id", where)
        if image in captions:
            raise UserError(
                f"{where}: image {image!r} already has a caption, in entry {list(captions).index(image) + 1}."
            )
        captions[image] = _caption(entry, "caption", where)
    return captions


def write_results(path: Path, captions: Mapping[ImageId, str | list[str]]) -> None:
    """Of a list of captions, all but the first go under the key `alternatives`, which scorers ignore."""
    entries = []
    for image, given in captions.items():
        first, *others = [given] if isinstance(given, str) else given
        entries.append({"image_id": image, "caption": first, **({"alternatives": others} if others else {})})
    write_json(path, entries)


def read_references(path: Path, training_only: bool = False) -> dict[ImageId, list[str]]:
    """COCO annotations or a Karpathy file. `training_only` leaves out a Karpathy file's val and test images."""
    content = read_json(path)
    if isinstance(content, dict) and isinstance(content.get("annotations"), list):
        references = _coco_references(content["annotations"], str(path))
    elif isinstance(content, dict) and isinstance(content.get("images"), list):
        references = _karpathy_references(content["images"], str(path), training_only)
    else:
        raise UserError(f'{path} must have a list "annotations", as COCO has, or a list "images", as Karpathy has.')
    if not any(references.values()):
        raise UserError(f"{path} has no {'training ' if training_only else ''}captions.")
    for image, captions in references.items():
        if len(captions) > MAX_REFERENCES:
            raise UserError(f"{path}: image {image!r} has {len(captions)} references. The limit is {MAX_REFERENCES}.")
    return references


def read_pair(results: Path, references: Path) -> tuple[dict[ImageId, str], dict[ImageId, list[str]]]:
    """The captions, and the references of exactly those images, in the same order."""
    captions, known = read_results(results), read_references(references)
    for where, image in _numbered(list(captions), f"{results}, entry"):
        if not known.get(image):
            raise UserError(f"{where}: image {image!r} has no references in {references}.")
    return captions, {image: known[image] for image in captions}


def coco_captions(part: str) -> dict[ImageId, list[str]]:
    """COCO's captions of `train2014` or `val2014`, which pycocoevalcap ships inside its SPICE jar."""
    name = f"coco/annotations/captions_{part}.json"
    return _coco_references(json.loads(read_from_jar(SPICE_JAR, name))["annotations"], name)


def _coco_references(annotations: list[Any], source: str) -> dict[ImageId, list[str]]:
    references: dict[ImageId, list[str]] = {}
    for where, entry in _numbered(annotations, f"{source}, annotation"):
        references.setdefault(_image_id(entry, "image_id", where), []).append(_caption(entry, "caption", where))
    return references


def _karpathy_references(images: list[Any], source: str, training_only: bool) -> dict[ImageId, list[str]]:
    references: dict[ImageId, list[str]] = {}
    # Karpathy's Flickr files have only his own numbering.
    field = "cocoid" if any(isinstance(entry, dict) and "cocoid" in entry for entry in images) else "imgid"
    for where, entry in _numbered(images, f"{source}, image entry"):
        sentences = _field(entry, "sentences", where)
        if not isinstance(sentences, list):
            raise UserError(f'{where}: "sentences" must be a list, not {_shown(sentences)}.')
        image = _image_id(entry, field, where)
        if image in references:
            raise UserError(f"{where}: image {image!r} is listed twice.")
        if not training_only or SPLITS.get(str(_field(entry, "split", where))) == "train":
            references[image] = [_caption(text, "raw", at) for at, text in _numbered(sentences, f"{where}, sentence")]
    return references


def _numbered(entries: list[Any], label: str) -> Iterator[tuple[str, Any]]:
    return ((f"{label} {number}", entry) for number, entry in enumerate(entries, 1))


def _field(entry: Any, name: str, where: str) -> Any:
    if not isinstance(entry, dict) or name not in entry:
        raise UserError(f'{where}: no field "{name}" in {_shown(entry)}.')
    return entry[name]


def _image_id(entry: Any, name: str, where: str) -> ImageId:
    return plain_id(_field(entry, name, where), name, where)


def plain_id(value: Any, name: str, where: str) -> ImageId:
    """42, 42.0 and "42" are one image."""
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return int(value)
    if isinstance(value, str):
        return int(value) if re.fullmatch("0|-?[1-9][0-9]{0,99}", value) else value
    raise UserError(f'{where}: "{name}" must be a whole number or a string, not {_shown(value)}.')


def _caption(entry: Any, name: str, where: str) -> str:
    value = _field(entry, name, where)
    if not isinstance(value, str):
        raise UserError(f'{where}: "{name}" must be a string, not {_shown(value)}.')
    if len(value) > MAX_CHARACTERS:
        raise UserError(f"{where}: the caption has {len(value):,} characters. The limit is {MAX_CHARACTERS:,}.")
    return value


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
