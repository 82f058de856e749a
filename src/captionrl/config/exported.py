"""The portable folder of a trained model."""

from pathlib import Path

from pydantic import PositiveInt

from captionrl.config.settings import Encoder, Language, Precision
from captionrl.config.strict import Strict, check
from captionrl.errors import UserError
from captionrl.files import check_format, read_json

FORMAT = 1
DESCRIPTION, DECODER, ENCODER, CARD = "model.json", "decoder.safetensors", "encoder.safetensors", "README.md"


class Preprocessing(Strict):
    interpolation: str
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class Exported(Strict):
    """The content of model.json."""

    format: int
    label: str
    decoder: str
    width: PositiveInt
    normalize: bool
    channels: PositiveInt
    max_length: PositiveInt
    beam: PositiveInt
    language: Language
    precision: Precision
    encoder: Encoder | None  # None if the model was trained on imported features.
    preprocessing: Preprocessing | None
    words: list[str]


def read_exported(folder: Path) -> Exported:
    path = folder / DESCRIPTION
    if not path.is_file():
        raise UserError(f"{folder} has no {DESCRIPTION}. Exported models are the folders in results/<name>/models.")
    content = read_json(path)
    check_format(path, content.get("format") if isinstance(content, dict) else None, FORMAT)
    return check(Exported, content, str(path))
