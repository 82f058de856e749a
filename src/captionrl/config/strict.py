"""The base of all settings, and messages that name a wrong key beside the nearest right one."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from captionrl.errors import UserError

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]  # Names become parts of paths.
QUOTE = "'"
COSMETIC = {"label", "micro_batch", "max_rows", "against", "choose"}  # Settings that change no run.


def unknown(kind: str, word: object, valid: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(str(word), sorted(valid), n=1, cutoff=0)
    advice = f"; the nearest valid one is '{nearest[0]}'" if nearest else ""
    return f"unknown {kind} '{word}'{advice}"


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and (wrong := [key for key in values if key not in cls.model_fields]):
            raise ValueError("; ".join(unknown("key", key, cls.model_fields) for key in wrong))
        return values

    def essentials(self, *ignored: str) -> dict[str, Any]:
        """What a hash is made of. Defaults are left out, so that adding a setting to the schema changes no hash."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={*COSMETIC, *ignored})


Checked = TypeVar("Checked", bound=Strict)


def check(kind: type[Checked], values: Any, *section: str) -> Checked:
    """Validate `values`, which stand under `section` in the configuration."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = ".".join(map(str, [*section, *fault["loc"]])) or "configuration"
            given = "" if fault["type"] in ("value_error", "missing") else f", not {fault['input']!r}"
            if fault["type"] == "literal_error":
                given += f" ({unknown('value', fault['input'], fault['ctx']['expected'].split(QUOTE)[1::2])})"
            lines.append(f"{key}: {fault['msg'].removeprefix('Value error, ')}{given}")
        raise UserError("\n".join(lines)) from None
