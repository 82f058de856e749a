"""python -m captionrl.training JOB.json, which torchrun starts once for each device."""

import sys
from pathlib import Path

from captionrl.config.jobs import Run
from captionrl.config.strict import check
from captionrl.files import read_json
from captionrl.job_log import explained
from captionrl.training.loop import train

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit("Usage: python -m captionrl.training JOB.json\nThe workflow's target `jobs` writes these files.")
    with explained():
        train(check(Run, read_json(Path(sys.argv[1]))))
