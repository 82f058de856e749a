"""python -m benchmarks.commands COCO

Times what users type, each from an empty store: the demo, `coco-small-quick`, and captioning photos with its model.
"""

import argparse
import contextlib
import os
import shutil
import sysconfig
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.processes import SNAKEMAKE, timed
from captionrl.files import read_json
from captionrl.project import ROOT

PHOTOS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="a folder with train2014 and val2014, which has coco-small's images")
    coco, presets = parser.parse_args().coco.resolve(), ROOT / "workflow" / "presets"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        timed("demo", [*SNAKEMAKE, "--configfile", presets / "demo.yaml", "--config", "store=demo"])
        settings = ["--config", f"coco={coco}", f"threads={os.cpu_count()}"]
        timed("coco-small-quick", [*SNAKEMAKE, "--configfile", presets / "coco-small-quick.yaml", *settings])
        for run in sorted(Path("store/runs").iterdir()):
            steps = read_json(run / "run.json")["validations"][-1]["seconds"]
            whole = pd.read_csv(f"store/logs/train/{run.name}.tsv", sep="\t")["s"].item()
            print(f"  {run.name}: steps take {steps / whole:.0%} of the job's {whole:.0f} s")
        Path("photos").mkdir()
        photos = [shutil.copy(photo, "photos") for photo in sorted(coco.glob("val2014/*.jpg"))[:PHOTOS]]
        command = Path(sysconfig.get_path("scripts"), "captionrl")
        caption = [command, "caption", "results/coco-small-quick/models/fc-rloo-seed0"]
        timed("Captioning one photo", [*caption, photos[0]])
        timed(f"Captioning {len(photos):,} photos", [*caption, "photos"])


if __name__ == "__main__":
    main()
