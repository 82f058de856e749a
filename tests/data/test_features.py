import base64
import shutil

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from captionrl.config.settings import Encoder
from captionrl.data import karpathy
from captionrl.data.dataset import Dataset, write_dataset
from captionrl.data.images import ImageSource
from captionrl.errors import UserError
from captionrl.features import store
from captionrl.features.encoder import ImageEncoder
from captionrl.features.extract import extract_features, shard_of
from captionrl.features.imported import import_features
from captionrl.features.reader import FeatureReader
from captionrl.features.shards import join_shards
from captionrl.hardware import Hardware
from tests import stores

FP32 = Hardware(torch.device("cpu"), torch.float32)
FILES = [f"{n}.png" for n in range(11)]


@pytest.fixture
def source(tmp_path):
    for n, file in enumerate(FILES):
        Image.fromarray(np.random.default_rng(n).integers(0, 256, (8, 12, 3), np.uint8)).resize((96, 64)).save(
            tmp_path / file
        )
    return ImageSource([tmp_path])


@pytest.fixture
def encoder(tmp_path):
    stores.write_untrained_weights(tmp_path / "weights")
    encoder = ImageEncoder(Encoder(weights=stores.NETWORK, size=64), tmp_path / "weights", FP32)
    encoder.batch = 2
    return encoder


def test_the_papers_encoder_gives_14_by_14_regions_of_the_plain_network(tmp_path, source):
    settings = stores.plan_of().settings.encoders["resnet"]
    network = stores.write_untrained_weights(tmp_path / "weights", settings.weights)
    extract_features(ImageEncoder(settings, tmp_path / "weights", FP32), source, FILES[:1], tmp_path / "shard.h5")
    pixels = np.asarray(source.open(FILES[0]).resize((448, 448), Image.Resampling.BICUBIC)) / 255
    with torch.no_grad():
        normalized = torch.tensor((pixels - [0.5, 0.4, 0.3]) / [0.2, 0.25, 0.3]).float()
        expected = network.forward_features(normalized.permute(2, 0, 1)[None])[0].flatten(1).t().numpy()
    with h5py.File(tmp_path / "shard.h5") as file:
        assert (file["spatial"].shape, file["spatial"].dtype) == ((1, 196, 2048), np.float16)
        assert np.abs(file["spatial"][0] - expected).max() < 0.005 * expected.max()
        assert np.abs(file["pooled"][0] - expected.mean(0)).max() < 0.005 * expected.max()


def test_shards_read_as_one_file_wherever_it_is_moved(tmp_path, source, encoder):
    extract_features(encoder, source, FILES, tmp_path / "whole.h5")
    shards = [tmp_path / "first" / f"{number}.h5" for number in (1, 2, 3)]
    for number, shard in enumerate(shards, 1):
        extract_features(encoder, source, shard_of(FILES, number, 3), shard)
    join_shards(shards, tmp_path / "first/features.h5")
    path = shutil.move(tmp_path / "first", tmp_path / "moved") / "features.h5"
    rows = np.random.default_rng(0).permutation(len(FILES))
    for array in ("pooled", "spatial"):
        reader = FeatureReader(path, array, len(FILES), FP32)
        streamed = torch.cat(list(reader.batches(np.split(rows, [4]))))
        with h5py.File(tmp_path / "whole.h5") as whole, h5py.File(path) as joined:
            np.testing.assert_allclose(joined[array][:], whole[array][:], rtol=2e-3, atol=1e-4)
            np.testing.assert_array_equal(streamed, joined[array][:][rows])
        reader.keep_on_device()
        reader.read = None
        assert torch.equal(next(reader.batches([rows])), streamed)
    with pytest.raises(UserError, match="features of 11 images, but the data set has 12"):
        FeatureReader(path, "pooled", 12, FP32)
    path.with_name("2.h5").write_bytes(path.with_name("2.h5").read_bytes()[:3000])
    with pytest.raises(UserError, match=r"2\.h5 is missing or damaged"):
        FeatureReader(path, "pooled", 11, FP32)


def test_extraction_goes_on_where_it_stopped(tmp_path, source, encoder, monkeypatch):
    monkeypatch.setattr(store, "SAVE_EVERY", 4)
    extract_features(encoder, source, FILES, tmp_path / "whole.h5")
    (tmp_path / FILES[7]).rename(tmp_path / "aside")
    with pytest.raises(UserError, match=r"7\.png cannot be read"):
        extract_features(encoder, source, FILES, tmp_path / "resumed.h5")
    assert not (tmp_path / "resumed.h5").exists()
    (tmp_path / "aside").rename(tmp_path / FILES[7])
    for file in FILES[:4]:  # These are saved, so they are not needed again.
        (tmp_path / file).unlink()
    extract_features(encoder, source, FILES, tmp_path / "resumed.h5")
    with h5py.File(tmp_path / "whole.h5") as whole, h5py.File(tmp_path / "resumed.h5") as resumed:
        np.testing.assert_array_equal(whole["spatial"], resumed["spatial"])


REGIONS = {image: np.random.default_rng(image).random((image, 6), np.float32) for image in (2, 3, 5)}


def imported(tmp_path, source):
    images = [karpathy.Image(image, f"x/photo{image}.jpg", "train", ["a"], [["a"]]) for image in REGIONS]
    write_dataset(images, tmp_path / "dataset", "english")
    import_features(source, Dataset(tmp_path / "dataset"), tmp_path / "imported.h5")
    return h5py.File(tmp_path / "imported.h5")


@pytest.mark.parametrize("form", ["npz", "npy", "tsv"])
def test_features_with_varying_regions_are_imported(tmp_path, form):
    for image, regions in [(9, np.ones((9, 6), np.float32)), *reversed(REGIONS.items())]:
        if form == "npz":
            np.savez_compressed(tmp_path / f"{image}.npz", feat=regions)
        elif form == "npy":
            np.save(tmp_path / f"photo{image}.npy", regions)
        else:
            with (tmp_path / f"part.tsv.{image % 2}").open("ab") as file:
                file.write(b"%d\t640\t480\t%d\tAAAA\t%s\r\n" % (image, image, base64.b64encode(regions.tobytes())))
    with imported(tmp_path, tmp_path) as file:
        assert file.attrs["padded"] and file["spatial"].shape == (3, 5, 6)
        for row, regions in enumerate(REGIONS.values()):
            np.testing.assert_allclose(
                file["spatial"][row], np.pad(regions, ((0, 5 - len(regions)), (0, 0))), atol=1e-3
            )
            np.testing.assert_allclose(file["pooled"][row], regions.mean(0), atol=1e-3)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (None, "no features of 1 images:\n  5"),
        (np.ones((2, 7)), "7 channels, but .*2.npy has 6"),
        (np.array([{}]), r"5\.npy cannot be read.*allow_pickle"),
        (np.full((2, 6), np.nan), "not finite"),
        (np.zeros((2, 6)), "not all zero"),
    ],
)
def test_bad_features_are_refused(tmp_path, array, message):
    for image, regions in (REGIONS | {5: array}).items():
        if regions is not None:
            np.save(tmp_path / f"{image}.npy", regions)
    with pytest.raises(UserError, match=message):
        imported(tmp_path, tmp_path)
    assert not (tmp_path / "imported.h5").exists()
