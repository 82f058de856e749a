"""Opens what a run reads, and captions its images."""

from pathlib import Path

import numpy as np
import torch

from captionrl.config.jobs import Run
from captionrl.data.dataset import Dataset
from captionrl.data.vocabulary import to_text
from captionrl.decoding.beam import beam_search
from captionrl.features.store import FeatureReader
from captionrl.files import write_json
from captionrl.hardware import Hardware
from captionrl.models.base import Decoder
from captionrl.models.catalog import DECODERS
from captionrl.models.saved import Blueprint
from captionrl.prefetch import prefetch

BEAM_ROWS = 512  # Decoded at once.


class RunInputs:
    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run = run
        self.dataset = Dataset(run.dataset)
        array = DECODERS[run.model.decoder].features
        self.features = FeatureReader(run.features, array, len(self.dataset.ids), hardware)
        words = self.dataset.vocabulary.frequent(run.model.min_count)
        self.blueprint = Blueprint(
            run.model.decoder, run.model.width, run.model.normalize, self.features.channels, run.features.parent.name, words
        )

    def caption(self, model: Decoder, rows: np.ndarray, beam: int) -> dict[int, str]:
        """Captions by image id."""
        size = max(1, min(128, BEAM_ROWS // beam))
        tokens = [
            beam_search(model, self.features.to_device(batch), beam, self.run.model.max_length)[0]
            for batch in prefetch(self.features.read, np.split(rows, range(size, len(rows), size)), ahead=1)
        ]
        captions = to_text(torch.cat(tokens).cpu().numpy(), self.blueprint.words)
        return {self.dataset.ids[row]: caption for row, caption in zip(rows, captions, strict=True)}


def write_results(path: Path, captions: dict[int, str]) -> None:
    """As a COCO results file."""
    write_json(path, [{"image_id": image, "caption": caption} for image, caption in captions.items()])
