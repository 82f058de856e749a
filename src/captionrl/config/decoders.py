"""The built-in decoders, each a module of `captionrl.models`, with the features that it reads and its options."""

from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from captionrl.config.strict import Strict


class Pooled(Strict):
    spatial: ClassVar[bool] = False


class Spatial(Pooled):
    spatial = True


class TransformerOptions(Spatial):
    layers: PositiveInt = 6
    """Layers over the words."""
    region_layers: NonNegativeInt = 6
    """Layers over the regions. A vision transformer's features need few or none."""
    heads: PositiveInt = 8
    """Attention heads. They must divide `width`."""


DECODERS: dict[str, type[Pooled]] = {
    "fc": Pooled,
    "show_tell": Pooled,
    "att2in": Spatial,
    "att2in2": Spatial,
    "updown": Spatial,
    "transformer": TransformerOptions,
}
