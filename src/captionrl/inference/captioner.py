"""An exported model, or an ensemble of several, from photos to captions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from captionrl.config.decoding import MAX_BEAM, Decoding
from captionrl.config.exported import DECODER, ENCODER, SHAPE, member_folders, read_exported
from captionrl.config.settings import Device, Precision
from captionrl.config.strict import check
from captionrl.data.images import decode, upright_rgb
from captionrl.data.language import written
from captionrl.data.vocabulary import EOS
from captionrl.decoding.policy import Stepper
from captionrl.decoding.writer import Writer
from captionrl.errors import UserError
from captionrl.features.encoder import ImageEncoder
from captionrl.hardware import Hardware, choose_hardware
from captionrl.kernels.cpu import plain_torch
from captionrl.models.ensemble import combine, joined
from captionrl.models.saved import Blueprint, load_model
from captionrl.prefetch import prefetch

Folder = str | PathLike[str]
Photo = Folder | Image.Image
DECODED_AT_ONCE = 48  # Fewer photos than this are decoded without the compiled loops, which take seconds to load.


@dataclass(frozen=True)
class Captioned:
    photo: Photo
    caption: str | None  # None if the photo cannot be read.
    error: str | None = None
    attention: list[tuple[str, Tensor]] | None = None  # If asked for: each word, with its weights [rows, columns].
    alternatives: Sequence[str] = ()  # With `n_best`: the other captions.


class Captioner:
    def __init__(self, folders: Sequence[Path], hardware: Hardware) -> None:
        self.description, self._hardware = read_exported(folders[0]), hardware
        self._encoders: dict[object, ImageEncoder] = {}  # Members with the same encoder share it.
        self._reads: list[tuple[ImageEncoder, bool]] = []  # Each member's, and whether it reads the regions.
        members = []
        for folder in folders:
            model = read_exported(folder)
            if not (model.encoder and model.preprocessing):
                raise UserError(f"{folder} was trained on imported features, so it has no encoder for photos.")
            if model.words != self.description.words:
                raise UserError(f"{folder} and {folders[0]} have different words, so they cannot be an ensemble.")
            if (key := (model.encoder, model.preprocessing)) not in self._encoders:
                self._encoders[key] = ImageEncoder(model.encoder, folder / ENCODER, hardware, model.preprocessing)
            blueprint = Blueprint(**model.model_dump(include=SHAPE), padded=False, features=None)
            members.append(load_model(folder / DECODER, blueprint))
            self._reads.append((self._encoders[key], members[-1].features == "spatial"))
        shapes = [[*[encoder.regions] * spatial, encoder.channels] for encoder, spatial in self._reads]
        self._decoder = combine(members, shapes).to(hardware.device, hardware.dtype)
        self._grid = next((encoder.grid for encoder, spatial in self._reads if spatial), None)

    @classmethod
    def load(
        cls, path: Folder | Sequence[Folder], device: Device = "auto", precision: Precision | None = None
    ) -> "Captioner":
        """Several folders make an ensemble. The precision defaults to the one that the first was evaluated with."""
        paths = [path] if isinstance(path, str | PathLike) else path
        if not (folders := [folder for each in paths for folder in member_folders(Path(each))]):
            raise UserError("Name the folder of at least one model.")
        return cls(folders, choose_hardware(device, precision or read_exported(folders[0]).precision))

    def caption(self, images: Photo | Iterable[Photo], beam: int | None = None, **decoding: Any) -> list[str]:
        """One caption for each file or PIL image. If any cannot be read, raises a UserError that names them all."""
        photos = [images] if isinstance(images, str | PathLike | Image.Image) else images
        results = list(self.each(photos, beam, **decoding))
        if faults := [f"{each.photo} cannot be read: {each.error}" for each in results if each.error]:
            raise UserError("\n".join(faults))
        return [each.caption or "" for each in results]

    def each(
        self, photos: Iterable[Photo], beam: int | None = None, attention: bool = False, **decoding: Any
    ) -> Iterator[Captioned]:
        """In order and in constant memory. A photo that cannot be read has an `error`, and the rest go on.

        `decoding` takes the keys of the setting of that name. Any but `n_best` and `seed` replace the model's own.
        """
        model = self.description
        replaced = decoding.keys() - {"n_best", "seed"} or (beam is not None and model.decoding.samples)
        if not 1 <= (beam := model.beam if beam is None else beam) <= MAX_BEAM:
            raise UserError(f"The beam width must be from 1 to {MAX_BEAM}, not {beam}.")
        if attention and not self._grid:
            raise UserError(f"{model.label} has no attention to draw.")
        own = {} if replaced else model.decoding.model_dump()
        writer = Writer(self._decoder, model.words, model.max_length, beam, check(Decoding, own | decoding, "decoding"))
        batch = max(encoder.batch for encoder in self._encoders.values())
        loaded = enumerate(prefetch(self._load, photos, workers=torch.get_num_threads(), ahead=3 * batch))
        size, compiled = max(DECODED_AT_ONCE, batch), False
        while group := list(islice(loaded, size)):
            compiled |= len(group) == size
            readable = {number: each for number, (_, each) in group if not isinstance(each, str)}
            with nullcontext() if compiled else plain_torch():
                found = self._describe(writer, readable, attention) if readable else {}
            for number, (photo, each) in group:
                if isinstance(each, str):
                    yield Captioned(photo, None, each)
                else:
                    (caption, *others), looks = found[number]
                    yield Captioned(photo, caption, None, looks, others)

    def _load(self, photo: Photo) -> tuple[Photo, dict[ImageEncoder, Tensor] | str]:
        def upright(side: int) -> Image.Image:
            return upright_rgb(photo) if isinstance(photo, Image.Image) else decode(Path(photo), side)

        try:
            return photo, {encoder: encoder.resize(upright(encoder.least_side)) for encoder in self._encoders.values()}
        except OSError as error:
            return photo, error.strerror or str(error)

    @torch.no_grad()
    def _describe(
        self, writer: Writer, pixels: dict[int, dict[ImageEncoder, Tensor]], attention: bool
    ) -> dict[int, tuple[list[str], list[tuple[str, Tensor]] | None]]:
        """By each photo's number: its captions, and where the first one looked."""
        encoded = {
            encoder: list(map(encoder, torch.stack([each[encoder] for each in pixels.values()]).split(encoder.batch)))
            for encoder in self._encoders.values()
        }
        features = joined(
            [torch.cat([part[spatial] for part in encoded[encoder]]).half() for encoder, spatial in self._reads]
        )
        features = features.to(self._hardware.dtype)  # By way of fp16, as the stored features are.
        tokens = writer.tokens(features, list(pixels))
        maps = self._attention(features, tokens[:, 0]) if attention else [None] * len(pixels)
        return {
            number: (
                [written(caption, self.description.language) for caption in captions],
                None if looks is None else list(zip(captions[0].split(" "), looks, strict=False)),
            )
            for number, captions, looks in zip(pixels, writer.texts(tokens), maps, strict=True)
        }

    def _attention(self, features: Tensor, tokens: Tensor) -> Tensor:
        """[images, length, rows, columns], from reading the captions again."""
        stepper, images = Stepper(self._decoder, self._decoder.embed(features)), torch.arange(len(tokens)).to(tokens)
        state, maps = stepper.start(images), []
        for position, words in enumerate([torch.full_like(images, EOS), *tokens.t()[:-1]]):
            state = stepper.step(state, words, images, position)
            if state.attention is None:
                raise UserError(f"{self.description.label} has no attention to draw.")
            maps.append(state.attention)
        return torch.stack(maps, 1).unflatten(2, self._grid).float().cpu()
