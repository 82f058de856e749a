"""From photos to an exported model and back to captions, on a GPU and without Snakemake."""

import numpy as np
import pytest
import torch

from captionrl import Captioner
from captionrl.data.dataset import Dataset
from captionrl.data.images import ImageSource
from captionrl.features.encoder import ImageEncoder
from captionrl.features.extract import extract_features
from captionrl.features.reader import FeatureReader
from captionrl.features.shards import join_shards
from captionrl.hardware import choose_hardware
from captionrl.reporting.export import export_model
from captionrl.training.loop import train
from tests.stores import SCENES, TINY, plan_of, prepared_run, write_untrained_weights


@pytest.mark.gpu
def test_a_gpu_extracts_and_captions_as_a_cpu_does(tmp_path):
    settings = {"device": "cuda", "methods": {"xe": {"epochs": {"default": 40}}}}
    run = prepared_run(tmp_path, "att2in2/xe", settings)
    plan = plan_of(TINY, SCENES, {"store": tmp_path, "runs": ["att2in2/xe"]}, settings)
    encoder, files, features = plan.settings.encoders["resnet"], Dataset(run.dataset).files, []
    write_untrained_weights(plan.weights(encoder))
    for device in ("cpu", "cuda"):
        hardware, shard = choose_hardware(device, "fp32"), run.features.with_name("shard-1-of-1.h5")
        network = ImageEncoder(encoder, plan.weights(encoder), hardware)
        extract_features(network, ImageSource([plan.sources.scenes]), files, shard)
        join_shards([shard], run.features)
        features += FeatureReader(run.features, "spatial", len(files), hardware).batches([np.arange(len(files))])
    torch.testing.assert_close(*features, atol=1e-3, rtol=2e-3, check_device=False)

    train(run)
    export_model(plan, plan.rows["runs"][0], "english", tmp_path / "model")
    photos = [plan.sources.scenes / file for file in files] * 50  # Enough for the compiled loops.
    on_cpu, on_gpu = (Captioner.load([tmp_path / "model"] * 2, device, "fp32") for device in ("cpu", "cuda"))
    captions = on_cpu.caption(photos)
    assert on_gpu.caption(photos) == captions and len(set(captions)) > 1
    assert on_gpu.caption(photos[:9], top_p=0.9) == on_cpu.caption(photos[:9], top_p=0.9)
    looks = [
        [weights for _, weights in next(each.each(photos[:1], attention=True)).attention] for each in (on_cpu, on_gpu)
    ]
    torch.testing.assert_close(*looks, atol=1e-2, rtol=0)
