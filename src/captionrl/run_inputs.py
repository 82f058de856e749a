"""Opens what a run reads, and captions its images."""

from collections.abc import Sequence

import numpy as np
import torch

from captionrl.config.jobs import Run
from captionrl.data.dataset import Dataset, ImageId
from captionrl.data.language import written
from captionrl.data.limits import suitable_count, suitable_length
from captionrl.decoding.writer import Writer
from captionrl.features.reader import FeatureReader
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.models.catalog import decoder_class
from captionrl.models.ensemble import joined
from captionrl.models.saved import Blueprint


class RunInputs:
    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run, model = run, run.model
        self.dataset = dataset = Dataset(run.dataset)
        self.features = FeatureReader(run.features, decoder_class(model.decoder).features, len(dataset.ids), hardware)
        self.min_count = suitable_count(dataset.vocabulary) if model.min_count == "auto" else model.min_count
        self.blueprint = Blueprint(
            decoder=model.decoder,
            options=model.options,
            width=model.width,
            normalize=model.normalize,
            channels=self.features.shape[-1],
            padded=self.features.padded,
            max_length=suitable_length(dataset.lengths) if model.max_length == "auto" else model.max_length,
            features=run.features.parent.name,
            words=dataset.vocabulary.frequent(self.min_count),
        )

    def caption(self, model: Decoder, rows: np.ndarray, beam: int) -> dict[ImageId, str]:
        writer = Writer(model, self.blueprint.words, self.blueprint.max_length, beam)
        return {image: captions[0] for image, captions in caption_rows(writer, [self], rows).items()}


def caption_rows(writer: Writer, members: Sequence[RunInputs], rows: np.ndarray) -> dict[ImageId, list[str]]:
    """Each image's captions, best first. `members` have the features for the writer's model, or for its ensemble."""
    dataset, parts = members[0].dataset, np.split(rows, range(writer.batch, len(rows), writer.batch))
    batches = zip(parts, *(member.features.batches(parts) for member in members), strict=True)
    tokens = torch.cat([writer.tokens(joined(features), part.tolist()) for part, *features in batches])
    return {
        dataset.ids[row]: [written(caption, dataset.language) for caption in captions]
        for row, captions in zip(rows, writer.texts(tokens), strict=True)
    }
