"""What a run was made with."""

import platform
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from captionrl.hardware import Hardware

PACKAGES = ("captionrl", "torch", "numba", "numpy", "h5py")


def commit() -> str | None:
    """Of the checkout that this code is in, if it is in one."""
    root = Path(__file__).resolve().parents[3]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=root, capture_output=True, text=True)
    return described.stdout.strip() or None


def environment(hardware: Hardware) -> dict[str, Any]:
    return {
        "device": str(hardware),
        "threads": torch.get_num_threads(),
        "commit": commit(),
        "python": platform.python_version(),
        "packages": {package: version(package) for package in PACKAGES},
    }
