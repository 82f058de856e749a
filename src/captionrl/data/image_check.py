"""Finds every missing or corrupt image before any network runs."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from captionrl.data.images import ImageSource
from captionrl.errors import UserError
from captionrl.files import write_json
from captionrl.prefetch import prefetch
from captionrl.progress import progress


def image_faults(source: ImageSource, files: Sequence[str], threads: int) -> dict[str, str]:
    """What is wrong, by file. JPEGs are decoded at an eighth of their size, which still reads all their data."""

    def fault(file: str) -> str | None:
        try:
            source.open(file, least_side=1)
        except OSError as error:
            return str(error)
        return None

    found = prefetch(fault, files, threads, ahead=8 * threads)
    checked = progress("checking images", iterable=found, total=len(files), unit="image")
    return {file: cause for file, cause in zip(files, checked, strict=True) if cause}


def check_images(source: ImageSource, files: Sequence[str], threads: int, target: Path) -> None:
    """Writes the images' median longer side, which results are labelled with."""
    if faults := image_faults(source, files, threads):
        listed = "".join(f"\n  {file}: {cause}" for file, cause in faults.items())
        raise UserError(f"{len(faults)} of {len(files)} images cannot be read. Replace them and run again:{listed}")
    sides = [max(source.open(file).size) for file in files[:: max(1, len(files) // 30)]]
    write_json(target, {"side": int(statistics.median(sides))})
