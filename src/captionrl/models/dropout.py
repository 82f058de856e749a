"""Dropout with explicit masks, so that every pass over a batch is the same policy."""

from collections.abc import Callable

import torch
from torch import Tensor

from captionrl.randomness import Randomness

Drop = Callable[[str, Tensor], Tensor]  # Applies the masks of the named place in a model to a tensor of rows.
LEVELS = 1 << 16


def no_drop(place: str, values: Tensor) -> Tensor:
    return values


class Dropout:
    """The masks of one batch: one for each image, and one for each caption and position. Made on first use.

    An image's `samples` captions are numbered together. Images and captions numbered past the batch are left
    whole, which is how greedy rows join it.
    """

    def __init__(self, rate: float, samples: int, length: int, random: Randomness) -> None:
        self._dropped_levels = round(rate * LEVELS)
        self._samples, self._length, self._random = samples, length, random
        self._masks: dict[str, Tensor] = {}
        self._rows: dict[str, tuple[int, int]] = {}  # How each mask was laid out.

    @property
    def active(self) -> bool:
        return self._dropped_levels > 0

    @property
    def layout(self) -> tuple[int, ...]:
        """Equal for two batches whose masks have the same shapes."""
        return (self._random.images, self._samples, self._length) if self.active else ()

    def unused_copy(self) -> "Dropout":
        return Dropout(self._dropped_levels / LEVELS, self._samples, self._length, self._random)

    def copy_masks(self, other: "Dropout") -> None:
        """Overwrite the masks made so far with those of another batch, in the same memory."""
        for place, mask in self._masks.items():
            mask.copy_(other._mask(place, *self._rows[place], like=mask))

    def _mask(self, place: str, rows_per_image: int, whole_rows: int, like: Tensor) -> Tensor:
        if place not in self._masks:
            levels = self._random.int16(f"dropout/{place}", rows_per_image, *like.shape[1:]).flatten(0, 1)
            mask = like.new_empty(len(levels) + whole_rows, *like.shape[1:])
            kept = (levels >= self._dropped_levels - LEVELS // 2).view(torch.uint8)  # Converts faster than bool.
            mask[: len(levels)].copy_(kept).mul_(LEVELS / (LEVELS - self._dropped_levels))
            mask[len(levels) :] = 1
            self._masks[place], self._rows[place] = mask, (rows_per_image, whole_rows)
        return self._masks[place]

    def on_images(self, place: str, values: Tensor) -> Tensor:
        """`values` [images, ...] lists the images in order."""
        if not self.active:
            return values
        mask = self._mask(place, 1, 0, values)
        if len(values) == len(mask):
            return values * mask
        return torch.cat([values[: len(mask)] * mask, values[len(mask) :]])

    def on_words(self, captions: Tensor, positions: Tensor | int) -> Drop:
        """For values [n, width] that belong to these captions [n] at these positions."""
        if not self.active:
            return no_drop
        index = captions.clamp(max=self._random.images * self._samples) * self._length + positions

        def drop(place: str, values: Tensor) -> Tensor:
            return values * self._mask(place, self._samples * self._length, self._length, values).index_select(0, index)

        return drop


NO_DROPOUT = Dropout(0, 0, 0, Randomness(0, 0, 0, slice(0), torch.device("cpu")))
