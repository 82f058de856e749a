"""An exported model, from photos to captions."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from captionrl.config.exported import DECODER, ENCODER, read_exported
from captionrl.config.settings import Device, Precision
from captionrl.data.images import decode, upright_rgb
from captionrl.data.language import written
from captionrl.data.vocabulary import EOS, to_text
from captionrl.decoding.beam import beam_search
from captionrl.decoding.policy import Stepper
from captionrl.errors import UserError
from captionrl.features.encoder import ImageEncoder
from captionrl.hardware import Hardware, choose_hardware
from captionrl.kernels.cpu import plain_torch
from captionrl.models.saved import Blueprint, load_model
from captionrl.prefetch import prefetch

Photo = str | PathLike[str] | Image.Image
DECODED_AT_ONCE = 48  # Fewer photos than this are decoded without the compiled loops, which take seconds to load.
MAX_BEAM = 64


@dataclass(frozen=True)
class Captioned:
    photo: Photo
    caption: str | None  # None if the photo cannot be read.
    error: str | None = None
    attention: list[tuple[str, Tensor]] | None = None  # If asked for: each word, with its weights [rows, columns].


class Captioner:
    def __init__(self, folder: Path, hardware: Hardware | None = None) -> None:
        self.description = model = read_exported(folder)
        if not (model.encoder and model.preprocessing):
            raise UserError(f"{folder} was trained on imported features, so it has no encoder for photos.")
        self._hardware = hardware or choose_hardware("auto", model.precision)
        self._encoder = ImageEncoder(model.encoder, folder / ENCODER, self._hardware, model.preprocessing)
        shape = model.model_dump(include={"decoder", "width", "normalize", "channels", "max_length", "words"})
        self._decoder = load_model(folder / DECODER, Blueprint(**shape, padded=False, features=None))
        self._decoder.to(self._hardware.device, self._hardware.dtype)

    @classmethod
    def load(
        cls, path: str | PathLike[str], device: Device = "auto", precision: Precision | None = None
    ) -> "Captioner":
        """The precision defaults to the setting that the model was evaluated with."""
        return cls(Path(path), choose_hardware(device, precision or read_exported(Path(path)).precision))

    def caption(self, images: Photo | Iterable[Photo], beam: int | None = None) -> list[str]:
        """One caption for each file or PIL image. If any cannot be read, raises a UserError that names them all."""
        results = list(self.each([images] if isinstance(images, str | PathLike | Image.Image) else images, beam))
        if faults := [f"{each.photo} cannot be read: {each.error}" for each in results if each.error]:
            raise UserError("\n".join(faults))
        return [each.caption or "" for each in results]

    def each(self, photos: Iterable[Photo], beam: int | None = None, attention: bool = False) -> Iterator[Captioned]:
        """In order and in constant memory. A photo that cannot be read has an `error`, and the rest go on."""
        beam = self.description.beam if beam is None else beam
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam width must be from 1 to {MAX_BEAM}, not {beam}.")
        if attention and self._decoder.features != "spatial":
            raise UserError(f"{self.description.label} has no attention to draw.")
        size = max(DECODED_AT_ONCE, self._encoder.batch)
        loaded = prefetch(self._load, photos, workers=torch.get_num_threads(), ahead=3 * self._encoder.batch)
        compiled = False
        while group := list(islice(loaded, size)):
            compiled |= len(group) == size
            pixels = [each for _, each in group if isinstance(each, Tensor)]
            with nullcontext() if compiled else plain_torch():
                found = iter(self._describe(torch.stack(pixels), beam, attention) if pixels else [])
            for photo, each in group:
                caption, looks = next(found) if isinstance(each, Tensor) else (None, None)
                yield Captioned(photo, caption, each if isinstance(each, str) else None, looks)

    def _load(self, photo: Photo) -> tuple[Photo, Tensor | str]:
        try:
            upright = (
                upright_rgb(photo) if isinstance(photo, Image.Image) else decode(Path(photo), self._encoder.least_side)
            )
        except OSError as error:
            return photo, error.strerror or str(error)
        return photo, self._encoder.resize(upright)

    @torch.no_grad()
    def _describe(
        self, pixels: Tensor, beam: int, attention: bool
    ) -> list[tuple[str, list[tuple[str, Tensor]] | None]]:
        model, spatial = self.description, self._decoder.features == "spatial"
        parts = [self._encoder(part)[spatial] for part in pixels.split(self._encoder.batch)]
        features = torch.cat(parts).half().to(self._hardware.dtype)  # Rounded as the stored features are.
        tokens = beam_search(self._decoder, features, beam, model.max_length)[0]
        captions = to_text(tokens.cpu().numpy(), model.words)
        maps = self._attention(features, tokens) if attention else None
        return [
            (
                written(caption, model.language),
                None if maps is None else list(zip(caption.split(" "), maps[n], strict=False)),
            )
            for n, caption in enumerate(captions)
        ]

    def _attention(self, features: Tensor, tokens: Tensor) -> Tensor:
        """[images, length, rows, columns], from reading the captions again."""
        stepper, images = Stepper(self._decoder, self._decoder.embed(features)), torch.arange(len(tokens)).to(tokens)
        state, maps = stepper.start(images), []
        for position, words in enumerate([torch.full_like(images, EOS), *tokens.t()[:-1]]):
            state = stepper.step(state, words, images, position)
            if state.attention is None:
                raise UserError(f"{self.description.label} has no attention to draw.")
            maps.append(state.attention)
        return torch.stack(maps, 1).unflatten(2, self._encoder.grid).float().cpu()
