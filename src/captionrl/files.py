"""Atomic writes, and versioned folders of memory-mapped arrays."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from captionrl.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copy2(source, scratch)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


def spreadsheet_text(cell: str) -> str:
    """For a CSV file, from which a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def check_format(path: Path, found: object, known: int) -> None:
    if str(found) != str(known):
        raise UserError(f"{path} has format version {found}, and this captionrl reads version {known}.")


def tensor_header(path: Path, version: int | None = None) -> Any:
    """Of a file that `tensor_files` wrote."""
    try:
        with safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {}).get("captionrl", "{}"))
    except (OSError, SafetensorError, ValueError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
    if version is not None:
        check_format(path, metadata.get("format"), version)
    return metadata["header"]


def save_arrays(folder: Path, arrays: Mapping[str, np.ndarray], version: int) -> None:
    """Write one .npy file per array. The index goes last, so a folder that has one is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        with replacing(folder / f"{name}.npy") as scratch, scratch.open("wb") as file:
            np.save(file, array, allow_pickle=False)
    write_json(folder / "index.json", {"format": version, "arrays": sorted(arrays)})


def load_arrays(folder: Path, version: int) -> dict[str, np.ndarray]:
    """Map a folder's arrays, so that jobs side by side share one copy in memory.

    The maps are copy-on-write: numba would compile every function a second time for read-only arrays.
    """
    index = read_json(folder / "index.json")
    check_format(folder, index["format"], version)
    return {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in index["arrays"]}
