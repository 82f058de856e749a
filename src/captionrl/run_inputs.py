"""Opens what a run reads, and captions its images."""

from pathlib import Path

import numpy as np
import torch

from captionrl.config.jobs import Run
from captionrl.data.dataset import Dataset, ImageId
from captionrl.data.language import written
from captionrl.data.limits import suitable_count, suitable_length
from captionrl.data.vocabulary import to_text
from captionrl.decoding.beam import beam_search, images_at_once
from captionrl.features.reader import FeatureReader
from captionrl.files import write_json
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.models.catalog import decoder_class
from captionrl.models.saved import Blueprint


class RunInputs:
    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run, model = run, run.model
        self.dataset = dataset = Dataset(run.dataset)
        self.features = FeatureReader(run.features, decoder_class(model.decoder).features, len(dataset.ids), hardware)
        self.min_count = suitable_count(dataset.vocabulary) if model.min_count == "auto" else model.min_count
        self.blueprint = Blueprint(
            decoder=model.decoder,
            width=model.width,
            normalize=model.normalize,
            channels=self.features.shape[-1],
            padded=self.features.padded,
            max_length=suitable_length(dataset.lengths) if model.max_length == "auto" else model.max_length,
            features=run.features.parent.name,
            words=dataset.vocabulary.frequent(self.min_count),
        )

    def caption(self, model: Decoder, rows: np.ndarray, beam: int) -> dict[ImageId, str]:
        size = images_at_once(beam)
        batches = self.features.batches(np.split(rows, range(size, len(rows), size)))
        tokens = torch.cat([beam_search(model, batch, beam, self.blueprint.max_length)[0] for batch in batches])
        captions = to_text(tokens.cpu().numpy(), self.blueprint.words)
        ids, language = self.dataset.ids, self.dataset.language
        return {ids[row]: written(caption, language) for row, caption in zip(rows, captions, strict=True)}


def write_results(path: Path, captions: dict[ImageId, str]) -> None:
    """As a COCO results file."""
    write_json(path, [{"image_id": image, "caption": caption} for image, caption in captions.items()])
