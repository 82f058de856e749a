"""Small projects of generated scenes, prepared through the library, with features that need no network."""

import io
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import timm
import torch
import yaml

from captionrl.config.layers import load_settings, merged
from captionrl.data.dataset import Dataset
from captionrl.data.prepare import prepare_dataset
from captionrl.data.scenes import draw_scene, write_scenes
from captionrl.features import backbones
from captionrl.features.shards import join_shards
from captionrl.features.store import FeatureWriter
from captionrl.metrics.reward import prepare_tables
from captionrl.planning.plan import Plan
from captionrl.tensor_files import save_tensors

ROOT = Path(__file__).resolve().parents[1]
SIZES = {"train": 26, "val": 6, "test": 5}
NETWORK = "test_resnet"  # timm's smallest.
SMALL = {"width": 16, "min_count": 1, "max_length": 10, "encoder": "resnet", "quick_start": True}
SHORT = {"epochs": 2, "batch": 8, "samples": 2, "learning_rate": 0.01}
LEARNED = {**SHORT, "baseline_warmup": 3, "reward": "cider"}
TINY = {
    "encoders": {"resnet": {"weights": NETWORK, "size": 64}},
    "models": dict.fromkeys(("fc", "att2in2", "show_tell"), SMALL),
    "methods": {
        "xe": {**SHORT, "epochs": {"default": 2, "fc": 10}, "sampling_every": 1, "sampling_step": 0.2},
        **dict.fromkeys(("scst", "ppo4"), SHORT),
        **dict.fromkeys(("reinforce", "pg_cider"), LEARNED),
        "mixer_bcmr_a": {**LEARNED, "prefix_every": 0.5, "prefix_step": 3},
    },
    "scst_ppo": [],
    "policy_gradient": [],
    "official_scores": False,
    "device": "cpu",
}
SCENES = {"name": "scenes", "data": {"source": "scenes", "sizes": SIZES}}


def plan_of(*layers):
    settings = {}
    for layer in layers:
        settings = merged(settings, layer)
    return Plan(load_settings(ROOT, settings))


def write_features(path, features):
    """From [images, regions, channels]."""
    shard = path.with_name("shard-1-of-1.h5")
    with FeatureWriter(shard, *features.shape) as writer:
        writer.append(features.mean(1), features)
        writer.finish()
    join_shards([shard], path)


def prepared_run(store, name, *layers):
    """The run `model/method`, with all that it reads but the run that it starts from."""
    plan = plan_of(TINY, SCENES, {"store": store, "runs": [name]}, *layers)
    sources, run = plan.sources, plan.rows["runs"][0].run
    if not sources.dataset.exists():
        write_scenes(plan.settings.data.sizes, 0, sources.scenes)
        prepare_dataset(plan.settings, sources.captions, sources.images, sources.dataset)
    dataset = Dataset(sources.dataset)
    if not run.features.exists():
        write_features(run.features, torch.randn(len(dataset.ids), 4, 12, generator=torch.Generator().manual_seed(0)))
    for metric, folder in run.tables.items():
        if not folder.exists():
            prepare_tables(metric, dataset.training_references, folder)
    return run


def write_untrained_weights(path, name=NETWORK):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=0)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # Fresh ones do nothing, which would hide mistakes in folding.
            module.weight.data.uniform_(0.2, 0.6)
            module.bias.data.normal_(0, 0.2)
            module.running_mean.normal_(0, 0.2)
    recipe = {"interpolation": "bicubic", "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.25, 0.3]}
    if name == NETWORK:  # With statistics fitted to scenes, even a random network tells them apart.
        chance = random.Random(0)
        pixels = np.stack([draw_scene(chance)[0].resize((64, 64)) for _ in range(32)]) / 255
        scenes = torch.tensor((pixels - recipe["mean"]) / recipe["std"]).float().permute(0, 3, 1, 2)
        torch.optim.swa_utils.update_bn([scenes], network)
    save_tensors(path, network.state_dict(), recipe, backbones.FORMAT)
    return network.eval()


def write_own_data(folder, count, rewrite=str):
    chance, rows = random.Random(0), []
    (folder / "my photos").mkdir()
    for number in range(count):
        picture, captions = draw_scene(chance)
        picture.save(folder / "my photos" / f"scene {number}.png")
        rows += [(f"scene {number}.png", rewrite(caption)) for caption in captions[: 1 + number % 5]]
    pd.DataFrame(rows, columns=["File name", "Caption"]).to_csv(folder / "captions.csv", sep=";", index=False)


def encoded(picture, kind="PNG", **options):
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def snakemake(folder, *arguments, settings=None, check=True, snakefile=ROOT / "Snakefile", **options):
    """Runs the checkout's workflow in `folder`. Returns all that it printed, and its status."""
    command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "2", "--snakefile", snakefile]
    if settings is not None:
        (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
        command += ["--configfile", "settings.yaml"]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert not check or done.returncode == 0, done.stdout[-6000:]
    return done


def job_counts(output):
    """From the table that Snakemake prints before it starts."""
    rows = [line.split() for line in output.split("Job stats:")[1].split("total")[0].splitlines()]
    return {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdigit()}
