"""Names folders by what they hold, so that a changed setting makes a new folder and destroys nothing."""

import hashlib
import json
from pathlib import Path
from typing import Any

from captionrl.errors import UserError

# Raise a stage's number when the same settings come to give other results. Later stages follow by themselves.
STAGE_VERSIONS = {
    "scenes": 1,
    "dataset": 1,
    "features": 1,
    "tables": 1,
    "run": 1,
    "test": 1,
    "scores": 1,
    "variance": 1,
}


def short_hash(stage: str, *ingredients: Any) -> str:
    text = json.dumps([stage, STAGE_VERSIONS[stage], *ingredients], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def file_hash(path: Path, key: str) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"{key}: {path}: {error.strerror}") from error
