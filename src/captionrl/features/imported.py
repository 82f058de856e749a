"""Imports features that another tool computed: a .npy or .npz file for each image, or bottom-up TSV files."""

import base64
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import torch

from captionrl.data.dataset import Dataset
from captionrl.data.feature_files import feature_files
from captionrl.errors import UserError
from captionrl.features.store import FeatureWriter
from captionrl.progress import progress

TSV_FIELDS = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")
MAX_REGIONS = 4096


def _from_array(path: Path) -> np.ndarray:
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    with loaded:
        return loaded[loaded.files[0] if len(loaded.files) == 1 else "feat"]


def _from_line(line: bytes) -> np.ndarray:
    fields = line.strip().split(b"\t")
    if len(fields) != len(TSV_FIELDS):
        raise ValueError(f"expected the fields {', '.join(TSV_FIELDS)}")
    return np.frombuffer(base64.b64decode(fields[-1]), np.float32).reshape(int(fields[3]), -1)


def _candidates(files: list[Path]) -> Iterator[tuple[str, str, Path | bytes]]:
    """The image's id or name, the place for messages, and the file or line."""
    for path in files:
        if ".tsv" not in path.name.lower():
            yield path.stem, str(path), path
            continue
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                yield line.partition(b"\t")[0].decode("utf-8-sig", "replace"), f"{path}, line {number}", line


def _arrays(files: list[Path], rows: dict[str, int]) -> Iterator[tuple[int, str, np.ndarray]]:
    """Each wanted image's row, place and [regions, channels]."""
    for key, where, stored in progress("importing features", iterable=_candidates(files), total=len(rows)):
        if key in rows:
            try:
                array = _from_array(stored) if isinstance(stored, Path) else _from_line(stored)
                regions = array.reshape(-1, array.shape[-1]).astype(np.float32)
            except (OSError, ValueError, KeyError, IndexError, EOFError, zipfile.BadZipFile) as error:
                raise UserError(f"{where} cannot be read as features: {error}") from error
            if not regions.any() or len(regions) > MAX_REGIONS:
                raise UserError(f"{where}: expected 1 to {MAX_REGIONS} regions that are not all zero.")
            yield rows[key], where, regions


def _rows_by_key(dataset: Dataset) -> dict[str, int]:
    """An image goes by its id, or by its file's name with or without the extension, unless another shares that."""
    rows: dict[str, set[int]] = {}
    for row, (image, file) in enumerate(zip(dataset.ids, map(PurePosixPath, dataset.files), strict=True)):
        for key in (str(image), file.name, file.stem):
            rows.setdefault(key, set()).add(row)
    return {key: found.pop() for key, found in rows.items() if len(found) == 1}


def import_features(source: Path, dataset: Dataset, target: Path) -> None:
    """A first pass checks everything and finds the most regions. The second writes the shard `target`."""
    files, rows = feature_files(source), _rows_by_key(dataset)
    found: dict[int, tuple[str, tuple[int, ...]]] = {}
    for row, where, array in _arrays(files, rows):
        first, shape = next(iter(found.values()), (where, array.shape))
        if row in found:
            raise UserError(f"{found[row][0]} and {where} both have features of image {dataset.ids[row]}.")
        if array.shape[1] != shape[1]:
            raise UserError(f"{where} has {array.shape[1]} channels, but {first} has {shape[1]}.")
        found[row] = where, array.shape
    if absent := [str(image) for row, image in enumerate(dataset.ids) if row not in found]:
        raise UserError(f"{source} has no features of {len(absent)} images:\n  " + "\n  ".join(absent))
    counts, channels = zip(*(shape for _, shape in found.values()), strict=True)
    most = max(counts)
    with FeatureWriter(target, len(found), most if most > 1 else None, channels[0], min(counts) < most) as writer:
        for row, _, array in _arrays(files, rows):
            padded = np.pad(array, ((0, most - len(array)), (0, 0)))
            writer.write(row, torch.from_numpy(array.mean(0))[None], torch.from_numpy(padded)[None])
        writer.finish()
