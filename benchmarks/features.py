"""From JPEG files to features on disk, and from there to a batch. Rates are images a second."""

import os
from functools import cache
from itertools import count

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from benchmarks import peer
from benchmarks.harness import Case, Context, Sides, Work
from benchmarks.models import CHANNELS, hardware_of, method_of, stand_in_features, training_step
from captionrl.config.settings import Encoder
from captionrl.data.images import ImageSource
from captionrl.features.backbones import fetch_weights
from captionrl.features.encoder import ImageEncoder
from captionrl.features.extract import extract_features
from captionrl.features.reader import FeatureReader
from captionrl.features.shards import join_shards
from captionrl.features.store import FeatureWriter

ENCODER = Encoder(weights="resnet50.a1_in1k", size=224)
IMAGES, REGIONS = 64, 196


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


def stored(context: Context, features: torch.Tensor, copies: int) -> tuple[FeatureReader, Work]:
    """A reader, and a call that drops the file from the cache, as if it were larger than memory."""
    shard, joined = context.scratch / "stored.h5", context.scratch / "joined.h5"
    with FeatureWriter(shard, copies * len(features), REGIONS, CHANNELS) as writer:
        for _ in range(copies):
            writer.append(features[:, 0], features)
        writer.finish()
    join_shards([shard], joined)

    def uncache() -> None:
        with shard.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    return FeatureReader(joined, "spatial", copies * len(features), hardware_of(context)), uncache


def reading_sides(context: Context) -> Sides:
    """Ours reads from the disk. The peer's files stay cached."""
    reader, uncache = stored(context, stand_in_features(IMAGES, REGIONS), 1)
    rows = np.random.default_rng(0).permutation(IMAGES)
    ours = lambda: (uncache(), next(reader.batches([rows])))  # noqa: E731
    return Sides(ours, peer.in_peer(context, peer.read_features, IMAGES, REGIONS), IMAGES)


def streaming_sides(context: Context) -> Sides:
    """Our XE step on features from the disk, against the same step on features in memory."""
    reader, uncache = stored(context, stand_in_features(IMAGES, REGIONS), 16)
    chance = np.random.default_rng(0)
    batches = reader.batches(chance.choice(reader.shape[0], IMAGES, replace=False) for _ in count())
    step = training_step(context, "att2in2", REGIONS, IMAGES, method_of("xe", sampling_max=0))
    return Sides(lambda: (uncache(), step(next(batches))), step, IMAGES)


def cases(context: Context) -> list[Case]:
    return [
        *context.at_both_precisions("features_resnet50", (3, 1.2, 5), extraction_sides),
        Case("read_196_regions", None, reading_sides),
        Case("read_while_training", 0.9, streaming_sides),
    ]
