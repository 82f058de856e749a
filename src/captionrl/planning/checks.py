"""Settings that are each valid, but name something that does not exist or cannot go together."""

from collections.abc import Iterable

from captionrl.config.methods import method_for
from captionrl.config.settings import DECODERS, Settings
from captionrl.config.strict import unknown
from captionrl.errors import UserError
from captionrl.metrics.catalog import METRIC_OF_KEY


def require(name: object, valid: Iterable[str], key: str, kind: str) -> None:
    if name not in (valid := list(valid)):
        raise UserError(f"{key}: {unknown(kind, name, valid)}")


def _check_models(settings: Settings) -> None:
    for name, model in settings.models.items():
        require(model.encoder, settings.encoders, f"models.{name}.encoder", "encoder")
        if ":" not in model.decoder:
            require(model.decoder, DECODERS, f"models.{name}.decoder", "decoder")
        if DECODERS.get(model.decoder) == "spatial" and not settings.encoders[model.encoder].spatial:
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
        for model in settings.models:
            method = method_for(model, "methods", name, entry)
            require(method.reward, settings.rewards, f"methods.{name}.reward", "reward")
            if method.start is not None:
                require(method.start, settings.methods, f"methods.{name}.start", "method")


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
    _check_data(settings)
