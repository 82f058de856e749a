"""Versioned safetensors files with a JSON header. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from captionrl.errors import UserError
from captionrl.files import check_format, replacing


def save_tensors(path: Path, tensors: Mapping[str, Tensor], header: Any, version: int) -> None:
    content = save(dict(tensors), {"captionrl": json.dumps({"format": version, "header": header})})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def load_tensors(path: Path, version: int) -> tuple[dict[str, Tensor], Any]:
    try:
        with safe_open(path, "pt") as file:
            metadata = json.loads((file.metadata() or {}).get("captionrl", "{}"))
            check_format(path, metadata.get("format"), version)
            return {name: file.get_tensor(name).clone() for name in file.keys()}, metadata["header"]  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error
