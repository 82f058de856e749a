"""Reads a captions file of any of the formats in use."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from captionrl.data.own.entries import Entry, entry, find_columns
from captionrl.data.own.tables import read_table
from captionrl.errors import UserError

MAX_BYTES = 2_000_000_000  # Fourteen times Karpathy's COCO file.
FLICKR8K = "Flickr8k.token.txt"
FLICKR8K_SPLITS = {"trainImages": "train", "devImages": "val", "testImages": "test"}
FLICKR8K_ABSENT = "2258277193_586949ec62.jpg.1"  # It has captions, but was never among the images.


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of {MAX_BYTES / 1e9:.0f} GB.")
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UserError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 or 'CSV UTF-8'.") from error


def _parse(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON: {error.msg}.") from error


def _records(records: Iterable[tuple[str, Any]]) -> Iterator[Entry]:
    for where, record in records:
        if not isinstance(record, dict) or not (columns := find_columns(list(record), where)):
            raise UserError(f'{where}: expected fields such as {{"file_name": ..., "text": ...}}.')
        yield from columns.entries(where, list(record.values()))


def _coco_or_karpathy(content: dict[str, Any], path: Path) -> Iterator[Entry]:
    where = str(path)
    try:
        if "annotations" in content:
            names = {image["id"]: image["file_name"] for image in content["images"]}
            for number, note in enumerate(content["annotations"], 1):
                where = f"{path}, annotation {number}"
                yield entry(where, names.get(note["image_id"]), note["caption"], None, note["image_id"])
            return
        for number, image in enumerate(content["images"], 1):
            where, name = f"{path}, image {number}", Path(image.get("filepath", ""), image["filename"]).as_posix()
            for sentence in image["sentences"] or [{"raw": None}]:
                yield entry(where, name, sentence["raw"], image.get("split"), image.get("cocoid"))
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"no field {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{where}: not laid out as COCO annotations or a Karpathy file: {cause}.") from error


def split_lists(path: Path) -> dict[Path, str]:
    """Flickr8k keeps its split in three files beside the captions."""
    lists = {path.with_name(f"Flickr_8k.{name}.txt"): split for name, split in FLICKR8K_SPLITS.items()}
    return lists if path.name == FLICKR8K and all(file.exists() for file in lists) else {}


def read_entries(path: Path) -> list[Entry]:
    text, suffix = read_text(path), path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        lines = [(number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
        found = _records((f"{path}, line {number}", _parse(line.rstrip(), path, number)) for number, line in lines)
    elif suffix != ".json":
        found = read_table(path, text)
    elif isinstance(content := _parse(text, path), list):
        found = _records((f"{path}, entry {number}", record) for number, record in enumerate(content, 1))
    else:
        found = _coco_or_karpathy(content, path)
    entries = [each for each in found if each.name != FLICKR8K_ABSENT]
    if splits := {name: split for file, split in split_lists(path).items() for name in read_text(file).split()}:
        entries = [replace(each, split=splits[each.name]) for each in entries if each.name in splits]
    if not entries:
        raise UserError(f"{path} has no captions.")
    return entries
