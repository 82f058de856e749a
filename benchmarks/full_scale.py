"""python -m benchmarks.full_scale [--share 0.25]

Times the workflow's stages on all of COCO's captions, at the paper's settings, with stand-in features. The regions are
a sparse file of zeros, so the 100 GB take no disk. Each stage is a whole process, start-up included.
"""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

import h5py
import yaml

from benchmarks.coco import raw_captions, simple_tokens
from benchmarks.models import CHANNELS, stand_in_features
from benchmarks.processes import SNAKEMAKE, timed
from captionrl.config.layers import load_settings
from captionrl.features.shards import join_shards
from captionrl.features.store import FeatureWriter
from captionrl.files import tensor_header, write_json
from captionrl.planning.plan import Plan
from captionrl.project import ROOT

SIZES = {"train": 113_287, "val": 5_000, "test": 5_000}
STEPS = 24  # Of each run, before its first validation.


def write_captions(sizes: dict[str, int], path: Path) -> None:
    splits = [split for split, size in sizes.items() for _ in range(size)]
    images = [
        {
            **{"cocoid": image, "filepath": "train2014", "filename": f"{image}.jpg", "split": split},
            "sentences": [{"raw": raw, "tokens": simple_tokens(raw)} for raw in captions],
        }
        for (image, captions), split in zip(islice(raw_captions().items(), len(splits)), splits, strict=True)
    ]
    write_json(path, {"images": images})


def write_features(images: int, path: Path) -> None:
    with FeatureWriter(shard := path.with_name("shard.h5"), images, 196, CHANNELS) as writer:
        writer.finish()
    with h5py.File(shard, "r+") as file:
        for start in range(0, images, 4096):
            file["pooled"][start : start + 4096] = stand_in_features(min(4096, images - start), None).numpy()
    join_shards([shard], path)


def prepare(settings: dict) -> None:
    write_captions(settings["data"]["sizes"], Path(settings["karpathy"]))
    plan = Plan(load_settings(ROOT, settings))
    write_features(plan.sources.image_count, plan.rows["runs"][0].run.features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the images, to see how the costs grow")
    share = parser.parse_args().share
    sizes = {split: round(size * share) for split, size in SIZES.items()}
    validations = {model: sizes["train"] // batch // STEPS for model, batch in (("default", 128), ("att2in2", 64))}
    settings = {"karpathy": "captions.json", "data": {"sizes": sizes}, "methods": {"xe": {"validations": validations}}}
    settings |= {"scst_ppo": [], "policy_gradient": [], "runs": ["fc/xe", "att2in2/xe"], "threads": os.cpu_count()}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        timed("Dry run of the full workflow", [*SNAKEMAKE, "-n"])
        prepare(settings)
        Path("settings.yaml").write_text(yaml.safe_dump(settings))
        plan = Plan(load_settings(ROOT, settings))

        def make(stage: str, *targets: Path) -> None:
            timed(stage, [*SNAKEMAKE, "--configfile", "settings.yaml", "--", *targets])

        make("Split and vocabulary", plan.sources.dataset / "images.json")
        tables = Plan(load_settings(ROOT, settings | {"runs": ["fc/pg_bcmr", "fc/pg_spice"]})).runs.values()
        for metric, folder in {key: value for run in tables for key, value in run.tables.items()}.items():
            make(f"Reward tables: {metric}", folder / "index.json")
        for row in plan.rows["runs"]:
            folder = row.run.folder
            write_json(folder / "job.json", row.run.model_dump(mode="json"))
            train = [sys.executable, "-m", "captionrl.training", folder / "job.json"]
            timed(f"{row.name}: {STEPS} steps and a validation", train, (folder / "state.safetensors").exists)
            check = tensor_header(folder / "state.safetensors")["validations"][0]
            print(f"  its steps took {check['seconds']:.1f} s, for {check['images']:,} images")
            shutil.copy(next(folder.glob("best-*")), folder / "model.safetensors")
            make(f"{row.name}: captioning the test images", row.captions)
        make("Scoring, by us and by pycocoevalcap", plan.rows["runs"][0].scores)


if __name__ == "__main__":
    main()
