"""Lists the files of precomputed features."""

import re
from pathlib import Path

from captionrl.errors import UserError


def feature_files(source: Path) -> list[Path]:
    """`source` is a file or a folder. Bottom-up features come in parts named like x.tsv.0."""
    candidates = sorted(source.iterdir()) if source.is_dir() else [source] * source.is_file()
    files = [path for path in candidates if re.fullmatch(r"[^.].*\.(npy|npz|tsv(\.\d+)?)", path.name, re.IGNORECASE)]
    if not files:
        raise UserError(f"features: {source} is no .tsv file, and no folder of .npy, .npz or .tsv files.")
    return files
