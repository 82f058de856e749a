"""Settings that are each valid, but name something that does not exist or cannot go together."""

from collections.abc import Iterable, Mapping

from captionrl.config.decoders import DECODERS, TransformerOptions
from captionrl.config.settings import Ensemble, OtherSystem, Settings
from captionrl.config.strict import check, unknown
from captionrl.config.sweeps import variants
from captionrl.errors import UserError
from captionrl.metrics.catalog import METRIC_OF_KEY

ENSEMBLE, OTHER = "ensemble", "other"  # In place of a model's name, in the rows that are no runs.


def require(name: object, valid: Iterable[str], key: str, kind: str) -> None:
    if name not in (valid := list(valid)):
        raise UserError(f"{key}: {unknown(kind, name, valid)}")


def run_names(settings: Settings) -> list[str]:
    return [f"{model}/{method}" for model in settings.models for method in settings.methods]


def _check_models(settings: Settings) -> None:
    for name, model in settings.models.items():
        require(model.encoder, settings.encoders, f"models.{name}.encoder", "encoder")
        if ":" in model.decoder:
            continue
        require(model.decoder, DECODERS, f"models.{name}.decoder", "decoder")
        options = check(DECODERS[model.decoder], model.options, "models", name, "options")
        if isinstance(options, TransformerOptions) and model.width % options.heads:
            raise UserError(f"models.{name}.options.heads: {options.heads} does not divide the width {model.width}")
        if name in settings.listed_models() and options.spatial and not settings.encoders[model.encoder].spatial:
            raise UserError(f"models.{name}: attention needs encoders.{model.encoder}.spatial to be true")


def _check_methods(settings: Settings) -> None:
    for name, weights in settings.rewards.items():
        for key in weights:
            if ":" not in key:
                require(key, METRIC_OF_KEY, f"rewards.{name}", "metric")
    for name, entry in settings.methods.items():
        for key, value in entry.items():
            for model in value if isinstance(value, dict) else ():
                require(model, [*settings.models, "default"], f"methods.{name}.{key}", "model")
        for model in filter(settings.models.__contains__, settings.listed_models()):
            methods = list(variants(model, "methods", name, entry).values())
            method = methods[0]  # The names of other entries are never swept.
            require(method.reward, settings.rewards, f"methods.{name}.reward", "reward")
            if method.start is None and any(each.sharpen != 1 for each in methods):
                raise UserError(f"methods.{name}.sharpen: it acts on the checkpoint of `start`, which is null")
            for key, other in (("start", method.start), ("against", method.against)):
                if other is not None:
                    require(other, settings.methods, f"methods.{name}.{key}", "method")


def _check_rows(settings: Settings) -> None:
    sections: dict[str, tuple[str, Mapping[str, Ensemble | OtherSystem]]] = {
        ENSEMBLE: ("ensembles", settings.ensembles),
        OTHER: ("systems", settings.systems),
    }
    rows = run_names(settings) + [f"{model}/{name}" for model, (_, entries) in sections.items() for name in entries]
    for model, (section, entries) in sections.items():
        if entries and model in settings.models:
            raise UserError(f"models.{model}: the rows of `{section}` have this name. Give the model another.")
        for name, entry in entries.items():
            if entry.against is not None:
                require(entry.against, rows, f"{section}.{name}.against", "row")
    for name, system in settings.systems.items():
        if not system.file.is_file():
            raise UserError(f"systems.{name}.file: there is no file {system.file}")
    for name in settings.rating.runs:
        require(name, rows, "rating.runs", "row")
    for name, scores in settings.server_scores.items():
        require(name, rows, "server_scores", "row")
        for key in scores:
            require(key, METRIC_OF_KEY, f"server_scores.{name}", "metric")
    if settings.gallery and settings.features:
        raise UserError("gallery: models on imported features have no encoder for its images")


def _check_data(settings: Settings) -> None:
    data = settings.data
    of_coco = {"coco": settings.coco, "karpathy": settings.karpathy, "data.subset": data.subset}
    of_coco_set = [key for key, value in of_coco.items() if value] + ["data.split"] * (data.split != "karpathy")
    if (data.source == "own") != bool(settings.captions) or (settings.images and not settings.captions):
        raise UserError("captions: your own data needs `captions`, and cannot be combined with a preset's data")
    if data.source != "coco" and of_coco_set:
        raise UserError(f"{of_coco_set[0]}: this is for COCO, but data.source is '{data.source}'")
    if data.subset and data.split == "slides":
        raise UserError("data.subset: a subset brings its own split, so data.split cannot be 'slides'")
    if data.source != "own" and min((data.sizes or {"train": 0}).values()) < 2:
        raise UserError("data.sizes: CIDEr needs at least 2 images in each split")
    if settings.official_spice and not settings.official_scores:
        raise UserError("official_spice: needs official_scores to be true")


def check_settings(settings: Settings) -> None:
    _check_models(settings)
    _check_methods(settings)
    _check_rows(settings)
    _check_data(settings)
