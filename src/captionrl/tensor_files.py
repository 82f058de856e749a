"""Versioned safetensors files with a JSON header. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor

from captionrl.files import replacing, tensor_header


def save_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any, version: int) -> None:
    content = save(dict(tensors), {"captionrl": json.dumps({"format": version, "header": header})})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_tensors(path: Path, version: int) -> tuple[dict[str, Tensor], Any]:
    header = tensor_header(path, version)
    return {name: tensor.clone() for name, tensor in load_file(path).items()}, header  # Clones outlive the file.
