"""Runs an encoder over a data set's images."""

import statistics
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

SAVE_EVERY = 1024  # Images that a killed job may have to repeat.


def refuse(problem: str, files: Sequence[str]) -> None:
    if files:
        raise UserError(f"{len(files)} images {problem}. Replace them and run again:\n  " + "\n  ".join(files))


def extract_features(encoder: ImageEncoder, source: ImageSource, files: Sequence[str], target: Path) -> None:
    """Write row i of `target` from files[i], going on from where an earlier attempt stopped."""
    refuse("are missing", source.missing(files))

    def load(file: str) -> Tensor | str:
        try:
            return encoder.resize(source.open(file))
        except OSError as error:
            return f"{file} ({error})"

    batch, regions = encoder.batch, encoder.regions if encoder.settings.spatial else None
    with FeatureWriter(target, len(files), regions, encoder.channels) as writer:
        loaded = prefetch(load, files[writer.done :], workers=torch.get_num_threads(), ahead=3 * batch)
        with progress("features", total=len(files), initial=writer.done, unit="image") as bar:
            while items := list(islice(loaded, batch)):
                pixels = [item for item in items if isinstance(item, Tensor)]
                if len(pixels) < len(items):  # Decode the rest too, to name every bad file at once.
                    writer.save_progress()
                    refuse(
                        "cannot be read", [item for part in (items, loaded) for item in part if isinstance(item, str)]
                    )
                output = encoder(torch.stack(pixels))
                writer.append(output.mean(1, dtype=torch.float32), output)
                if writer.done % SAVE_EVERY < batch:
                    writer.save_progress()
                bar.update(len(items))
        spread = files[:: max(1, len(files) // 50)]
        writer.finish(image_side=int(statistics.median(max(source.open(file).size) for file in spread)))
