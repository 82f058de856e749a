"""Reads a method's entry, in which a list in place of a value stands for one run of each."""

import itertools
import math
from typing import Any

from pydantic import TypeAdapter, ValidationError

from captionrl.config.methods import OBJECTIVES, Method, settings_class
from captionrl.config.strict import COSMETIC, check, unknown
from captionrl.errors import UserError

MAX_VARIANTS = 256
NEVER_SWEPT = {"objective", "start", "reward", *COSMETIC}  # The variants' scores must be comparable.


def _for_model(model: str, where: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Any value may be a table by model, with a `default`."""
    values = {}
    for key, value in entry.items():
        if not isinstance(value, dict):
            values[key] = value
        elif model in value or "default" in value:
            values[key] = value.get(model, value.get("default"))
        else:
            raise UserError(f"{where}.{key}: has neither '{model}' nor 'default'")
    return values


def _is_swept(kind: type[Method], key: str, value: Any) -> bool:
    if not isinstance(value, list) or key in NEVER_SWEPT or key not in kind.model_fields:
        return False
    try:  # A setting of the user's own may be a list by nature.
        TypeAdapter(kind.model_fields[key].annotation or Any).validate_python(value)
    except ValidationError:
        return True
    return False


def _shown(value: Any) -> str:
    return "null" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def variants(model: str, section: str, name: str, entry: dict[str, Any]) -> dict[str, Method]:
    """`<section>.<name>` for one model, by labels such as `updates=4`. Without a list, the one label is empty."""
    where = f"{section}.{name}"
    values = _for_model(model, where, entry)
    if (objective := str(values.get("objective"))) not in OBJECTIVES and ":" not in objective:
        raise UserError(f"{where}.objective: {unknown('objective', objective, OBJECTIVES)}")
    kind = settings_class(objective)
    swept = {key: value for key, value in values.items() if _is_swept(kind, key, value)}
    if not 0 < (count := math.prod(map(len, swept.values()))) <= MAX_VARIANTS:
        raise UserError(f"{where}: its lists give {count} runs, and a sweep must have from 1 to {MAX_VARIANTS}")
    chosen = (dict(zip(swept, each, strict=True)) for each in itertools.product(*swept.values()))
    methods = [check(kind, values | each, section, name) for each in chosen]
    return {", ".join(f"{key}={_shown(getattr(method, key))}" for key in swept): method for method in methods}
