"""Captions held-out images with a finished run or an ensemble."""

from pathlib import Path

import numpy as np

from captionrl.config.jobs import System
from captionrl.data.caption_files import write_results
from captionrl.decoding.writer import Writer
from captionrl.hardware import claim_hardware
from captionrl.models.ensemble import combine
from captionrl.models.saved import load_model
from captionrl.run_inputs import RunInputs, caption_rows


def caption_images(system: System, part: str, target: Path) -> None:
    """Write a COCO results file for `part`: a split, or one of COCO's folders, such as `val2014`."""
    with claim_hardware("cpu", system.runs[0].precision) as hardware:
        members = [RunInputs(run, hardware) for run in system.runs]
        models = [load_model(each.run.folder / "model.safetensors", each.blueprint) for each in members]
        model = combine(models, [each.features.shape[1:] for each in members]).to(hardware.device, hardware.dtype)
        dataset, blueprint = members[0].dataset, members[0].blueprint
        writer = Writer(model, blueprint.words, blueprint.max_length, system.beam, system.decoding)
        if part in ("val", "test"):
            write_results(target, caption_rows(writer, members, dataset.rows(part)))
        else:  # The test server takes one caption for each image, and no other key.
            captions = caption_rows(writer, members, np.flatnonzero([f.startswith(f"{part}/") for f in dataset.files]))
            write_results(target, {image: found[0] for image, found in captions.items()})
