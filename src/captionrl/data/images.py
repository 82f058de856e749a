"""Reads images from a folder, or straight from COCO's archives, which then need no unpacking."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageOps


def decode(content: bytes) -> Image.Image:
    """Upright RGB. Raises OSError unless the whole image decodes."""
    return ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")


class ImageSource:
    """Files named like `val2014/x.jpg`, from one folder or from zips named like `val2014.zip`."""

    def __init__(self, places: Sequence[Path]) -> None:
        self._archives = {place.stem: zipfile.ZipFile(place) for place in places if place.is_file()}
        self._folder = next((place for place in places if not place.is_file()), Path())

    def files(self, part: str) -> list[str]:
        if part in self._archives:
            return [name for name in self._archives[part].namelist() if not name.endswith("/")]
        return [f"{part}/{path.name}" for path in (self._folder / part).glob("*.jpg")]

    def missing(self, files: Sequence[str]) -> list[str]:
        present = {file for part in {file.partition("/")[0] for file in files} for file in self.files(part)}
        return [file for file in files if file not in present]

    def open(self, file: str) -> Image.Image:
        archive = self._archives.get(file.partition("/")[0])
        try:
            return decode(archive.read(file) if archive else (self._folder / file).read_bytes())
        except (zipfile.BadZipFile, Image.DecompressionBombError) as error:
            raise OSError(str(error)) from error
