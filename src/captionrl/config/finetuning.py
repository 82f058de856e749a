"""With `start_from`, an exported model takes the place of every run's model."""

from pathlib import Path

from captionrl.config.exported import read_exported
from captionrl.config.settings import GROUPS, Model, Settings
from captionrl.config.strict import unknown
from captionrl.errors import UserError

FINETUNED = "finetuned"


def _renamed(settings: Settings, rows: list[str]) -> list[str]:
    parts = (row.partition("/") for row in rows)
    return list(dict.fromkeys(f"{FINETUNED if model in settings.models else model}/{rest}" for model, _, rest in parts))


def finetuning(settings: Settings, folder: Path) -> Settings:
    """The first run's model gives its limits and beam."""
    exported = read_exported(folder)
    if folder.resolve().is_relative_to(Path("results", settings.name).resolve()):
        raise UserError(f"start_from: this run would replace {folder}. Copy it elsewhere, or set another `name`.")
    if not (exported.encoder or settings.features):
        raise UserError(f"start_from: {folder} was trained on imported features, so `features` must be set.")
    first = [*settings.listed_models(), *settings.models][0]
    if first not in settings.models:
        raise UserError(f"runs: {unknown('model', first, settings.models)}")
    fixed = exported.model_dump(include={"decoder", "options", "width", "normalize"})
    fixed["label"] = f"{exported.label}, fine-tuned"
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
