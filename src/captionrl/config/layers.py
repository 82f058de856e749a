"""Lays the user's settings over the defaults."""

import re
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from captionrl.config.exported import read_exported
from captionrl.config.settings import GROUPS, Model, Settings
from captionrl.config.strict import check, unknown
from captionrl.errors import UserError

FINETUNED = "finetuned"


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


def _renamed(settings: Settings, rows: list[str]) -> list[str]:
    parts = (row.partition("/") for row in rows)
    return list(dict.fromkeys(f"{FINETUNED if model in settings.models else model}/{rest}" for model, _, rest in parts))


def _finetuning(settings: Settings, folder: Path) -> Settings:
    """The exported model replaces the model of every run. The first run's model gives its limits and beam."""
    exported = read_exported(folder)
    if folder.resolve().is_relative_to(Path("results", settings.name).resolve()):
        raise UserError(f"start_from: this run would replace {folder}. Copy it elsewhere, or set another `name`.")
    if not (exported.encoder or settings.features):
        raise UserError(f"start_from: {folder} was trained on imported features, so `features` must be set.")
    first = [*settings.listed_models(), *settings.models][0]
    if first not in settings.models:
        raise UserError(f"runs: {unknown('model', first, settings.models)}")
    fixed = exported.model_dump(include={"decoder", "options", "width", "normalize"}) | {
        "label": f"{exported.label}, fine-tuned"
    }
    model = Model(**settings.models[first].model_dump() | fixed | ({"encoder": FINETUNED} if exported.encoder else {}))
    values = settings.model_dump()
    for group in GROUPS:
        values[group] = _renamed(settings, values[group])
    for entry in (values["rating"], *values["ensembles"].values()):
        entry["runs"] = _renamed(settings, entry["runs"])
    for entry in (*values["ensembles"].values(), *values["systems"].values()):
        entry["against"] = entry["against"] and _renamed(settings, [entry["against"]])[0]
    if exported.decoder == "transformer":  # It needs its own rates, unlike the LSTMs.
        for value in (value for entry in values["methods"].values() for value in entry.values()):
            if isinstance(value, dict) and "transformer" in value:
                value.setdefault(FINETUNED, value["transformer"])
    values["models"][FINETUNED] = model
    values["encoders"] |= {FINETUNED: exported.encoder} if exported.encoder else {}
    return Settings(**values)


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
    return _finetuning(settings, settings.start_from) if settings.start_from else settings
