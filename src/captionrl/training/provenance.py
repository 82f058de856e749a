"""What a run was made with."""

import platform
import shutil
import subprocess
from importlib.metadata import version
from typing import Any

import torch

from captionrl import __version__
from captionrl.hardware import Hardware
from captionrl.project import ROOT

PACKAGES = ("torch", "numba", "numpy", "h5py", "timm", "pillow")


def commit() -> str | None:
    """Of the checkout that this code is in, if it is in one."""
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return None
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, text=True)
    return described.stdout.strip() or None


def environment(hardware: Hardware, processes: int) -> dict[str, Any]:
    return {
        "device": str(hardware),
        "processes": processes,
        "threads": torch.get_num_threads(),
        "commit": commit(),
        "python": platform.python_version(),
        "packages": {"captionrl": __version__, **{package: version(package) for package in PACKAGES}},
    }
