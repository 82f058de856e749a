"""Runs an encoder over a data set's images."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from captionrl.data.images import ImageSource
from captionrl.errors import UserError
from captionrl.features.encoder import ImageEncoder
from captionrl.features.store import FeatureWriter
from captionrl.prefetch import prefetch
from captionrl.progress import progress


def shard_of(files: Sequence[str], number: int, shards: int) -> Sequence[str]:
    """Shards count from 1."""
    return files[(number - 1) * len(files) // shards : number * len(files) // shards]


def extract_features(encoder: ImageEncoder, source: ImageSource, files: Sequence[str], target: Path) -> None:
    """Write row i of the shard `target` from files[i], going on from where an earlier attempt stopped."""

    def load(file: str) -> Tensor:
        try:
            return encoder.resize(source.open(file, encoder.least_side))
        except OSError as error:
            raise UserError(f"{file} cannot be read: {error}") from error

    regions = encoder.regions if encoder.settings.spatial else None
    with FeatureWriter(target, len(files), regions, encoder.channels) as writer:
        loaded = prefetch(load, files[writer.done :], workers=torch.get_num_threads(), ahead=3 * encoder.batch)
        with progress("features", total=len(files), initial=writer.done, unit="image") as bar:
            while pixels := list(islice(loaded, encoder.batch)):
                writer.append(*encoder(torch.stack(pixels)))
                bar.update(len(pixels))
        writer.finish()
