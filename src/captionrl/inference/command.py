"""The work of `captionrl caption`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from captionrl.config.settings import Precision
from captionrl.data.own.folder import image_files
from captionrl.errors import UserError
from captionrl.hardware import keep_freed_memory
from captionrl.inference.captioner import Captioner


def caption_photos(
    models: list[Path],
    places: list[Path],
    precision: Precision | None,
    as_json: bool,
    drawings: Path | None,
    **decoding: Any,
) -> int:
    """Prints each caption as it comes. Returns the number of files that could not be read."""
    photos = [file for place in places for file in (image_files(place) if place.is_dir() else [place])]
    if not photos:
        raise UserError(f"There are no images in {', '.join(map(str, places))}.")
    keep_freed_memory()
    results = Captioner.load(models, precision=precision).each(photos, attention=drawings is not None, **decoding)
    failed, names = 0, Counter[str]()
    for number, (photo, result) in enumerate(zip(photos, results, strict=True)):
        if result.error:
            failed += 1
            print(f"Error: {photo} cannot be read: {result.error}", file=sys.stderr)
        if as_json:
            record: dict[str, Any] = {
                "image": str(photo),
                **({"error": result.error} if result.error else {"caption": result.caption}),
            }
            record |= {"alternatives": result.alternatives} if result.alternatives else {}
            print(" " if number else "[", json.dumps(record), "]" if number + 1 == len(photos) else ",", sep="")
        elif not result.error:
            print(*(f"{photo}\t{caption}" for caption in (result.caption, *result.alternatives)), sep="\n")
        if drawings and result.attention:
            from captionrl.inference.attention import draw_attention  # matplotlib would slow every other start.

            names[name := photo.name.lower()] += 1
            repeat = f"-{names[name]}" if names[name] > 1 else ""
            draw_attention(photo, result.attention, drawings / f"{photo.name}{repeat}.attention.png")
    return failed
