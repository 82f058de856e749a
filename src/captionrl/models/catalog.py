"""Finds the decoder that `models.<name>.decoder` names."""

from captionrl.config.decoders import DECODERS
from captionrl.config.plugins import class_in, load_class
from captionrl.models.base import Decoder


def decoder_class(name: str) -> type[Decoder]:
    base: type = Decoder
    return class_in(f"captionrl.models.{name}", base) if name in DECODERS else load_class(name, base)
