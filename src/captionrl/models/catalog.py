"""The decoders that `models.<name>.decoder` can name."""

from captionrl.config.plugins import load_class
from captionrl.models.att2in2 import Att2in2
from captionrl.models.base import Decoder
from captionrl.models.fc import FC
from captionrl.models.show_tell import ShowTell

DECODERS: dict[str, type[Decoder]] = {"fc": FC, "att2in2": Att2in2, "show_tell": ShowTell}


def decoder_class(name: str) -> type[Decoder]:
    return DECODERS.get(name) or load_class(name, Decoder)  # type: ignore[type-abstract]
