"""Reads images from a folder, or straight from COCO's archives, which then need no unpacking."""

import io
import struct
import warnings
import zipfile
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

register_heif_opener()
MAX_PIXELS = 250_000_000  # Above the 200 million of the largest phone cameras.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns at this, and refuses twice as many from the header alone.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP", "GIF", "PPM")
SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
_TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
UPRIGHT = {orientation: Image.Transpose[name] for orientation, name in enumerate(_TURNS, 2)}


def looks_like_image(path: Path) -> bool:
    """By its extension or, failing that, by its first bytes."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Exception as error:
        return isinstance(error, Image.DecompressionBombError)


def upright_rgb(picture: Image.Image) -> Image.Image:
    """As a viewer shows it: turned by its EXIF tag, with 8 bits, and on white where it is transparent."""
    picture.load()
    # ImageOps.exif_transpose would also rewrite the other tags, and fails on those that cameras mistype.
    if (turn := UPRIGHT.get(picture.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        picture = picture.transpose(turn)
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling.
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def decode(file: Path | IO[bytes], least_side: int | None = None) -> Image.Image:
    """Raises OSError unless the whole image decodes. A large JPEG may come reduced, but not below `least_side`."""
    try:
        with Image.open(file, formats=FORMATS) as picture:
            if least_side:
                picture.draft(None, (least_side, least_side))
            return upright_rgb(picture)
    except Image.DecompressionBombError as error:
        raise OSError(f"it has more than {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise OSError(f"it is none of {', '.join(FORMATS)}") from error
    except (ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:  # Decoders differ.
        raise OSError(str(error).strip()) from error


class ImageSource:
    """Files named like `val2014/x.jpg`, from one folder or from zips named like `val2014.zip`."""

    def __init__(self, places: Sequence[Path]) -> None:
        self._archives = {place.stem: zipfile.ZipFile(place) for place in places if place.is_file()}
        self._folder = next((place for place in places if not place.is_file()), Path())

    def files(self, part: str) -> list[str]:
        """Of one of COCO's folders."""
        if part in self._archives:
            return [name for name in self._archives[part].namelist() if fnmatch(name, f"{part}/*.jpg")]
        return [f"{part}/{path.name}" for path in (self._folder / part).glob("*.jpg")]

    def open(self, file: str, least_side: int | None = None) -> Image.Image:
        archive = self._archives.get(file.partition("/")[0])
        try:
            return decode(io.BytesIO(archive.read(file)) if archive else self._folder / file, least_side)
        except (KeyError, FileNotFoundError) as error:
            raise OSError("it is missing") from error
        except zipfile.BadZipFile as error:
            raise OSError(str(error)) from error
