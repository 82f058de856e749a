"""Lays the user's settings over the defaults."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from captionrl.config.finetuning import finetuning
from captionrl.config.settings import Settings
from captionrl.config.strict import check, unknown
from captionrl.errors import UserError


def merged(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """As Snakemake merges its files: tables by key, and anything else whole."""
    result = dict(base)
    for key, value in overlay.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def _layered(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """As `merged`, but a method's value stays the default of a table by model that is laid over it."""
    result = merged(base, overlay)
    for name, entry in base["methods"].items() if isinstance(result["methods"], Mapping) else ():
        if isinstance(entry, Mapping) and isinstance(found := result["methods"][name], Mapping):
            tables = [key for key in entry if isinstance(found[key], Mapping) and not isinstance(entry[key], Mapping)]
            kept = {key: {"default": entry[key], **found[key]} for key in tables}
            result["methods"] = {**result["methods"], name: {**found, **kept}}
    return result


def _with_its_presets(root: Path, given: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The lowest layer first."""
    if (name := given.get("based_on")) is None:
        return [given]
    presets = {path.stem: path for path in (root / "workflow" / "presets").glob("*.yaml")}
    if str(name) not in presets:
        raise UserError(f"based_on: {unknown('preset', name, presets)}")
    preset = read_yaml(presets[name])
    if subset := preset.get("data", {}).get("subset"):  # The working folder need not be the checkout.
        preset["data"]["subset"] = root / subset
    return [*_with_its_presets(root, preset), given]


def _own_data(root: Path, captions: Path) -> dict[str, Any]:
    """The results are named after the captions, so they never replace a preset's."""
    name = "-".join(["own", *re.findall("[A-Za-z0-9_]+", captions.stem)])
    return read_yaml(root / "workflow" / "presets" / "own-data.yaml") | {"name": name, "title": captions.name}


def load_settings(root: Path, given: Mapping[str, Any]) -> Settings:
    """`root` holds config.yaml and the workflow."""
    defaults, layers = read_yaml(root / "config.yaml"), _with_its_presets(root, given)
    if captions := given.get("captions", defaults.get("captions")):
        layers.insert(0, _own_data(root, Path(str(captions))))
    settings = check(Settings, reduce(_layered, layers, defaults))
    if not settings.captions:  # These are other experiments than the one that a preset's name stands for.
        name = settings.name + "-imported" * bool(settings.features) + "-finetuned" * bool(settings.start_from)
        settings = settings.model_copy(update={"name": name})
    if settings.score_on == "val":
        settings = settings.model_copy(update={"name": f"{settings.name}-val"})
    return finetuning(settings, settings.start_from) if settings.start_from else settings
