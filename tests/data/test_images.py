import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from captionrl.data.image_check import check_images
from captionrl.data.images import ImageSource, decode
from captionrl.errors import UserError
from tests.stores import encoded

LEVELS = np.tile(np.linspace(0, 255, 96).astype(np.uint8), (64, 1))
GREY = Image.fromarray(LEVELS)  # Dark on the left.
TURNED = Image.Exif()
TURNED[0x0112] = 6
BLACK_FADING_OUT = Image.merge("LA", [Image.new("L", GREY.size), Image.fromarray(255 - LEVELS)])
PHOTOS = {
    "turned": encoded(GREY.rotate(90, expand=True), "JPEG", exif=TURNED),
    "grey": encoded(GREY, "JPEG"),
    "cmyk": encoded(GREY.convert("CMYK"), "JPEG"),
    "transparent": encoded(BLACK_FADING_OUT.convert("RGBA")),
    "grey and transparent": encoded(BLACK_FADING_OUT),
    "palette": encoded(GREY.convert("P"), "GIF"),
    "16 bits": encoded(Image.fromarray(LEVELS.astype(np.uint16) * 257)),
    "webp": encoded(GREY, "WEBP", quality=95),
    "heic": encoded(GREY.convert("RGB"), "HEIF", quality=95),
    "turned heic": encoded(GREY.convert("RGB").rotate(90, expand=True), "HEIF", quality=95, exif=TURNED.tobytes()),
}


@pytest.mark.parametrize("kind", PHOTOS)
def test_every_kind_of_photo_looks_as_a_viewer_shows_it(tmp_path, kind):
    (tmp_path / "My Photo.JPG").write_bytes(PHOTOS[kind])
    pixels = np.asarray(decode(tmp_path / "My Photo.JPG"), dtype=float)
    assert pixels.shape == (64, 96, 3) and np.abs(pixels - LEVELS[:, :, None]).mean() < 2


def test_too_many_pixels_are_refused_from_the_header():
    content = bytearray(encoded(GREY))
    content[16:24] = struct.pack(">II", 20_000, 12_501)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(OSError, match="more than 250,000,000 pixels"):
        decode(io.BytesIO(content))


@pytest.mark.parametrize("zipped", [False, True])
def test_all_bad_images_are_named_in_one_message(tmp_path, zipped):
    photo = encoded(Image.effect_noise((96, 64), 50), "JPEG")
    files = {"good": photo, "cut": photo[:-300], "empty": b"", "text": b"<html>", "heic": PHOTOS["heic"][:-40]}
    with zipfile.ZipFile(tmp_path / "val2014.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"val2014/{name}.jpg", content)
        archive.extractall(tmp_path)
    source = ImageSource([tmp_path / "val2014.zip" if zipped else tmp_path])
    with pytest.raises(UserError, match="5 of 6 images") as raised:
        check_images(source, [f"val2014/{name}.jpg" for name in (*files, "absent")], 2, tmp_path / "checked.json")
    assert all(f"{name}.jpg: " in str(raised.value) for name in ("cut", "empty", "text", "heic", "absent"))
    assert not (tmp_path / "checked.json").exists()
