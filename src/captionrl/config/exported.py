"""The portable folder of a trained model."""

from pathlib import Path

from pydantic import Field, PositiveInt

from captionrl.config.decoding import Decoding
from captionrl.config.settings import Encoder, Language, Precision
from captionrl.config.strict import Checked, Strict, check
from captionrl.errors import UserError
from captionrl.files import check_format, read_json

FORMAT = 1
DESCRIPTION, DECODER, ENCODER, CARD = "model.json", "decoder.safetensors", "encoder.safetensors", "README.md"
MEMBERS = "ensemble.json"  # Counts the models in the folders member-1, member-2 and so on.
SHAPE = {"decoder", "options", "width", "normalize", "channels", "max_length", "words"}  # Also in the decoder's file.


class Preprocessing(Strict):
    interpolation: str
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class Exported(Strict):
    """The content of model.json."""

    format: int
    label: str
    decoder: str
    options: dict[str, bool | int | float | str] = {}
    width: PositiveInt
    normalize: bool
    channels: PositiveInt
    max_length: PositiveInt
    beam: PositiveInt
    decoding: Decoding = Decoding()
    language: Language
    precision: Precision
    encoder: Encoder | None  # None if the model was trained on imported features.
    preprocessing: Preprocessing | None
    words: list[str]


class Members(Strict):
    """The content of ensemble.json."""

    format: int
    members: int = Field(ge=1, le=1000)


def _read(path: Path, kind: type[Checked]) -> Checked:
    content = read_json(path)
    check_format(path, content.get("format") if isinstance(content, dict) else None, FORMAT)
    return check(kind, content, str(path))


def member_folders(folder: Path) -> list[Path]:
    if not (folder / MEMBERS).is_file():
        return [folder]
    return [folder / f"member-{number + 1}" for number in range(_read(folder / MEMBERS, Members).members)]


def read_exported(folder: Path) -> Exported:
    if (folder / MEMBERS).is_file():
        raise UserError(f"{folder} is an ensemble. Name one of the members in it.")
    if not (folder / DESCRIPTION).is_file():
        raise UserError(f"{folder} has no {DESCRIPTION}. Exported models are the folders in results/<name>/models.")
    return _read(folder / DESCRIPTION, Exported)
