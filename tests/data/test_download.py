import hashlib
import random

import pytest
from PIL import Image

from captionrl.config.settings import Archive
from captionrl.data import download
from captionrl.errors import UserError
from tests.server import serving
from tests.stores import encoded

CONTENT = random.Random(0).randbytes(1 << 20)
PHOTO = encoded(Image.effect_noise((64, 64), 50), "JPEG")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 1)
    monkeypatch.setattr(download, "FIRST_WAIT", 0)


def fetch(server, target):
    archive = Archive(url=f"{server.url}/a.zip", size=len(CONTENT), sha256=hashlib.sha256(CONTENT).hexdigest())
    download.download_archive(archive, target)


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("faults", [["cut"], ["stall"], ["corrupt"], ["refuse"], ["cut", "corrupt", "refuse", "cut"]])
def test_a_faulty_transfer_ends_with_the_right_bytes(tmp_path, faults, ranges):
    with serving({"a.zip": CONTENT}, faults, ranges) as server:
        fetch(server, tmp_path / "a.zip")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [CONTENT]
    if faults in (["cut"], ["stall"]):
        assert [start for _, start in server.requests] == [0, len(CONTENT) // 2]


def test_only_failures_in_a_row_count(tmp_path):
    with serving({"a.zip": CONTENT}, ["cut", *["refuse"] * 4] * 3) as server:
        fetch(server, tmp_path / "a.zip")
    assert (tmp_path / "a.zip").read_bytes() == CONTENT


def test_a_later_job_resumes_the_partial_file(tmp_path):
    download.partial_file(tmp_path / "a.zip").write_bytes(CONTENT[:1000])
    with serving({"a.zip": CONTENT}) as server:
        fetch(server, tmp_path / "a.zip")
    assert server.requests == [("/a.zip", 1000)] and (tmp_path / "a.zip").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.zip": CONTENT[::-1]}, "SHA-256"),
        ({"a.zip": CONTENT * 2}, "SHA-256"),
        ({"a.zip": b"<html>"}, "fewer"),
        ({}, "404"),
    ],
)
def test_wrong_bytes_are_never_accepted(tmp_path, files, cause):
    with serving(files) as server, pytest.raises(UserError, match=cause):
        fetch(server, tmp_path / "a.zip")
    assert not (tmp_path / "a.zip").exists()


def test_single_images_are_retried_and_fetched_once(tmp_path):
    with serving({"val2014/a.jpg": PHOTO}, ["corrupt", "cut"]) as server:
        for _ in range(2):
            download.download_images(server.url, ["val2014/a.jpg"], tmp_path)
    assert (tmp_path / "val2014/a.jpg").read_bytes() == PHOTO and len(server.requests) == 3


@pytest.mark.parametrize(("name", "cause"), [("cut.jpg", "does not decode"), ("../a.jpg", "points outside")])
def test_a_broken_image_or_an_escaping_name_writes_nothing(tmp_path, name, cause):
    with serving({"cut.jpg": PHOTO[:-500], "a.jpg": PHOTO}) as server, pytest.raises(UserError, match=cause):
        download.download_images(server.url, [name], tmp_path / "images")
    assert not list(tmp_path.rglob("*.jpg"))
