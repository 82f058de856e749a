"""Where the workflow's files are, and a new project that uses them."""

import json
import os
import shutil
from pathlib import Path

from captionrl.errors import UserError

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]  # A wheel, or a checkout.
SNAKEFILE = str(ROOT / "workflow" / "Snakefile")

FILES = {
    "Snakefile": """\
from captionrl.project import SNAKEFILE


configfile: "config.yaml"


include: SNAKEFILE


workflow.default_target = "all"
""",
    "config.yaml": """\
# Run with: snakemake --cores all
# These settings are laid over captionrl's defaults for your own data. Its docs/configuration.md lists every key.

captions: {captions}
images: {images} # A folder. With null, images are looked for beside the captions.

runs: [att2in2/xe, att2in2/scst] # As model/method.

# methods:
#   xe: {{epochs: 30}}
#   scst: {{epochs: 10, reward: mine}}
# rewards:
#   mine: {{CIDEr: 1, "my_rewards:grounded": 0.5}} # A function in my_rewards.py, in this folder.
""",
    ".gitignore": """\
/.snakemake/
/store/
/results/*/models/
/results/*/pictures/
/results/*/ratings/
__pycache__/
""",
}


def announce_package() -> None:
    """Tells envs/captionrl.post-deploy.sh what to link into a new conda environment."""
    os.environ["CAPTIONRL_PACKAGE"] = str(_PACKAGE)


def write_project(folder: Path, captions: Path | None, images: Path | None) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file, not a folder.")
    if taken := [name for name in (*FILES, "profiles") if name != ".gitignore" and (folder / name).exists()]:
        raise UserError(f"{folder} already has {' and '.join(taken)}. Nothing was written.")
    paths = {
        "captions": str(captions.resolve()) if captions else "captions.csv",
        "images": images and str(images.resolve()),
    }
    shutil.copytree(ROOT / "profiles", folder / "profiles")
    for name, template in FILES.items():
        if not (folder / name).exists():
            text = template.format(**{key: json.dumps(path, ensure_ascii=False) for key, path in paths.items()})
            (folder / name).write_text(text, encoding="utf-8")
