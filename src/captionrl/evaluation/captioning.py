"""Captions held-out images with a finished run."""

from pathlib import Path

import numpy as np

from captionrl.config.jobs import Run
from captionrl.hardware import claim_hardware
from captionrl.models.saved import load_model
from captionrl.run_inputs import RunInputs, write_results


def caption_images(run: Run, part: str, beam: int, target: Path) -> None:
    """Write a COCO results file for `part`: the split `test`, or one of COCO's folders, such as `val2014`."""
    with claim_hardware("cpu", run.precision) as hardware:
        inputs = RunInputs(run, hardware)
        model = load_model(run.folder / "model.safetensors", inputs.blueprint).to(hardware.device, hardware.dtype)
        in_folder = np.flatnonzero([file.startswith(f"{part}/") for file in inputs.dataset.files])
        write_results(target, inputs.caption(model, inputs.dataset.rows(part) if part == "test" else in_folder, beam))
