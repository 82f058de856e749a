"""Lays the user's settings over the defaults."""

import re
from collections.abc import Mapping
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


def _with_its_preset(root: Path, given: Mapping[str, Any]) -> Mapping[str, Any]:
    if (name := given.get("based_on")) is None:
        return given
    presets = {path.stem: path for path in (root / "workflow" / "presets").glob("*.yaml")}
    if str(name) not in presets:
        raise UserError(f"based_on: {unknown('preset', name, presets)}")
    return merged(_with_its_preset(root, read_yaml(presets[name])), given)


def _own_data(root: Path, captions: Path) -> dict[str, Any]:
    """The results are named after the captions, so they never replace a preset's."""
    name = "-".join(["own", *re.findall("[A-Za-z0-9_]+", captions.stem)])
    return read_yaml(root / "workflow" / "presets" / "own-data.yaml") | {"name": name, "title": captions.name}


def _finetuning(settings: Settings, folder: Path) -> Settings:
    """The exported model replaces the model of every run. The first run's model gives its limits and beam."""
    exported = read_exported(folder)
    if folder.resolve().is_relative_to(Path("results", settings.name).resolve()):
        raise UserError(f"start_from: this run would replace {folder}. Copy it elsewhere, or set another `name`.")
    if not (exported.encoder or settings.features):
        raise UserError(f"start_from: {folder} was trained on imported features, so `features` must be set.")
    runs = {group: [run.partition("/") for run in getattr(settings, group)] for group in GROUPS}
    first = next((model for listed in runs.values() for model, _, _ in listed), next(iter(settings.models)))
    if first not in settings.models:
        raise UserError(f"runs: {unknown('model', first, settings.models)}")
    fixed = exported.model_dump(include={"decoder", "options", "width", "normalize"}) | {
        "label": f"{exported.label}, fine-tuned"
    }
    model = Model(**settings.models[first].model_dump() | fixed | ({"encoder": FINETUNED} if exported.encoder else {}))
    return settings.model_copy(
        update={
            "models": settings.models | {FINETUNED: model},
            "encoders": settings.encoders | ({FINETUNED: exported.encoder} if exported.encoder else {}),
            **{group: [f"{FINETUNED}/{method}" for _, _, method in listed] for group, listed in runs.items()},
            "ensembles": {
                name: entry.model_copy(update={"runs": [re.sub(".*/", f"{FINETUNED}/", run) for run in entry.runs]})
                for name, entry in settings.ensembles.items()
            },
        }
    )


def load_settings(root: Path, given: Mapping[str, Any]) -> Settings:
    """`root` holds config.yaml and the workflow."""
    defaults, given = read_yaml(root / "config.yaml"), _with_its_preset(root, given)
    if captions := given.get("captions", defaults.get("captions")):
        defaults = merged(defaults, _own_data(root, Path(str(captions))))
    settings = check(Settings, merged(defaults, given))
    if not settings.captions:  # These are other experiments than the one that a preset's name stands for.
        name = settings.name + "-imported" * bool(settings.features) + "-finetuned" * bool(settings.start_from)
        settings = settings.model_copy(update={"name": name})
    if settings.score_on == "val":
        settings = settings.model_copy(update={"name": f"{settings.name}-val"})
    return _finetuning(settings, settings.start_from) if settings.start_from else settings
