"""From JPEG files to features on disk, and from there to a batch. Rates are images a second."""

import os
from functools import cache

import numpy as np
from PIL import Image
from safetensors.torch import load_file

from benchmarks import peer
from benchmarks.harness import Case, Context, Sides
from benchmarks.models import CHANNELS, hardware_of, stand_in_features
from captionrl.config.settings import Encoder
from captionrl.data.images import ImageSource
from captionrl.features.encoder import ImageEncoder, fetch_weights
from captionrl.features.extract import extract_features
from captionrl.features.reader import FeatureReader
from captionrl.features.shards import join_shards
from captionrl.features.store import FeatureWriter

ENCODER = Encoder(weights="resnet50.a1_in1k", size=224)
REGIONS = 196


@cache
def photographs(context: Context) -> list[str]:
    """Blurred noise with grain: 640×480 and about 160 kB each, like COCO's files."""
    chance, files = np.random.default_rng(0), []
    (context.scratch / "val2014").mkdir()
    for number in range(96 if context.device.type == "cpu" else 2048):
        smooth = Image.fromarray(chance.integers(30, 226, (24, 32, 3), np.uint8)).resize((640, 480))
        grainy = np.asarray(smooth) + chance.integers(0, 24, (480, 640, 1), np.uint8)
        files.append(f"val2014/{number}.jpg")
        Image.fromarray(grainy).save(context.scratch / files[-1], quality=93)
    return files


def extraction_sides(precision: str, context: Context) -> Sides:
    files, weights = photographs(context), context.scratch / "encoder.safetensors"
    fetch_weights(ENCODER.weights, weights)
    encoder = ImageEncoder(ENCODER, weights, hardware_of(context, precision))
    return Sides(
        lambda: extract_features(encoder, ImageSource([context.scratch]), files, context.scratch / "features.h5"),
        peer.in_peer(context, peer.extract_features, load_file(weights), files, ENCODER.size),
        len(files),
    )


def reading_sides(context: Context) -> Sides:
    """Ours reads from the disk, as with a file larger than memory. The peer's files stay cached."""
    path, features = context.scratch / "stored.h5", stand_in_features(64, REGIONS)
    with FeatureWriter(path, len(features), REGIONS, CHANNELS) as writer:
        writer.append(features.mean(1), features)
        writer.finish()
    join_shards([path], context.scratch / "joined.h5")
    reader = FeatureReader(context.scratch / "joined.h5", "spatial", len(features), hardware_of(context))
    rows = np.random.default_rng(0).permutation(len(features))

    def read() -> None:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        next(reader.batches([rows]))

    return Sides(read, peer.in_peer(context, peer.read_features, len(rows), REGIONS), len(rows))


def cases(context: Context) -> list[Case]:
    return [
        *context.at_both_precisions("features_resnet50", (3, 1.2, 5), extraction_sides),
        Case("read_196_regions", None, reading_sides),
    ]
