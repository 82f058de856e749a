"""Self-contained descriptions of work, as the workflow hands them to the library."""

from pathlib import Path
from typing import Any

from pydantic import SerializeAsAny, field_validator

from captionrl.config.decoding import Decoding
from captionrl.config.methods import Method, settings_class
from captionrl.config.settings import Device, Model, Precision
from captionrl.config.strict import Strict


def course(model: Model, method: Method) -> list[dict[str, Any]]:
    """The settings that decide how training goes, without its length and without mere names of other entries."""
    return [model.essentials("encoder"), method.essentials("epochs", "start", "reward")]


class Run(Strict):
    """One model, trained by one method from one seed."""

    folder: Path
    dataset: Path
    features: Path
    start: Path | None  # The folder of the run that this one starts from.
    pretrained: Path | None = None  # Without `start`: an exported model to fine-tune.
    tables: dict[str, Path]  # The reward's prepared references, by metric.
    model: Model
    method: SerializeAsAny[Method]
    reward: dict[str, float]
    own_code: dict[str, str] = {}  # The hash of the source of each `module:name`, when the run was planned.
    seed: int
    device: Device = "auto"
    precision: Precision = "auto"

    @field_validator("method", mode="before")
    @classmethod
    def _with_its_objectives_settings(cls, method: Any) -> Any:
        return settings_class(method["objective"]).model_validate(method) if isinstance(method, dict) else method


class System(Strict):
    """What writes a row's captions: one finished run, or an ensemble of several, and how it decodes."""

    runs: list[Run]
    beam: int
    decoding: Decoding = Decoding()
