"""Captions a folder of images for the grid of pictures."""

import sys
from collections.abc import Sequence
from pathlib import Path

from captionrl.files import write_json
from captionrl.hardware import keep_freed_memory
from captionrl.inference.captioner import Captioner


def caption_gallery(model: Path, folder: Path, photos: Sequence[Path], target: Path) -> None:
    """Writes the captions by each photo's path within `folder`. One that cannot be read is reported and left out."""
    keep_freed_memory()
    captions = {}
    for photo, result in zip(photos, Captioner.load(model, "cpu").each(photos), strict=True):
        if result.error:
            print(f"Warning: {photo} is left out, as {result.error}.", file=sys.stderr)
        else:
            captions[photo.relative_to(folder).as_posix()] = result.caption
    write_json(target, captions, indent=1)
