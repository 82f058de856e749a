import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from captionrl.data.image_check import check_images
from captionrl.data.images import ImageSource, decode
from captionrl.data.own.folder import image_files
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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_does(kind, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    content = encoded(Image.effect_noise((24, 16), 50), kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    np.testing.assert_array_equal(decode(io.BytesIO(content)), expected)


def test_a_mistyped_exif_tag_does_no_harm():
    tags = struct.pack("<HHHIHH", 2, 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4sI", 0x011A, 2, 3, b"72", 0)
    content = encoded(GREY, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert decode(io.BytesIO(content)).size == (64, 96)


def test_a_folder_gives_its_images_whatever_their_names_and_links(tmp_path):
    for name in ("in/a.dat", "in/noext", "out/b.JPG"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(PHOTOS["grey"])
    (tmp_path / "in/notes.txt").write_text("no image")
    (tmp_path / "in/linked").symlink_to(tmp_path / "out")
    (tmp_path / "out/circle").symlink_to(tmp_path / "in")
    assert [path.name for path in image_files(tmp_path / "in")] == ["a.dat", "noext", "b.JPG"]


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
