"""Streams batches of stored features to the device."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from captionrl.errors import UserError
from captionrl.features.store import FORMAT
from captionrl.files import check_format
from captionrl.hardware import Hardware
from captionrl.prefetch import prefetch

GPU_SHARE = 0.4  # Of the free memory, which features may take.
LOADED_AT_ONCE = 256


def on_device(batch: Tensor, hardware: Hardware) -> Tensor:
    return batch.to(hardware.device, non_blocking=True).to(hardware.dtype)


class FeatureReader:
    """Reads rows of one array. Memory does not grow with the files."""

    def __init__(self, path: Path, array: str, images: int, hardware: Hardware) -> None:
        with h5py.File(path, locking=False) as file:
            check_format(path, file.attrs.get("format"), FORMAT)
            if array not in file:
                raise UserError(f"{path} has no {array} features. Attention needs an encoder with `spatial: true`.")
            if len(file[array]) != images:
                raise UserError(f"{path} has features of {len(file[array])} images, but the data set has {images}.")
            self.shape: tuple[int, ...] = file[array].shape
            self.padded = array == "spatial" and bool(file.attrs["padded"])
            sources = file[array].virtual_sources()
            self._starts = np.array([source.vspace.get_select_bounds()[0][0] for source in sources])
        self._shards = [path.with_name(source.file_name) for source in sources]
        self._offsets = [self._offset(shard, array) for shard in self._shards]
        self._hardware = hardware
        self._kept: Tensor | None = None

    @staticmethod
    def _offset(shard: Path, array: str) -> int:
        try:
            with h5py.File(shard, locking=False) as file:
                return file[array].id.get_offset()
        except OSError as error:
            raise UserError(f"{shard} is missing or damaged. Delete its folder and run again. ({error})") from error

    def read(self, rows: np.ndarray) -> Tensor:
        """fp16 on the host. Safe in any thread, and unlike h5py it holds no lock."""
        on_gpu = self._hardware.device.type == "cuda"
        if on_gpu:
            torch.cuda.set_device(self._hardware.device)  # A new thread would pin its memory through GPU 0.
        batch = torch.empty(len(rows), *self.shape[1:], dtype=torch.float16, pin_memory=on_gpu)
        buffers, shards = batch.numpy(), self._starts.searchsorted(rows, side="right") - 1
        for shard in np.unique(shards):
            with self._shards[shard].open("rb", buffering=0) as file:
                places, size = np.flatnonzero(shards == shard), buffers[0].nbytes
                offsets = (self._offsets[shard] + (rows[places] - self._starts[shard]) * size).tolist()
                for offset in offsets if hasattr(os, "posix_fadvise") else ():  # The disk then fetches all at once.
                    os.posix_fadvise(file.fileno(), offset, size, os.POSIX_FADV_WILLNEED)
                for place, offset in zip(places, offsets, strict=True):
                    if os.preadv(file.fileno(), [buffers[place]], offset) != size:
                        raise UserError(f"{file.name} is cut short. Delete its folder and run again.")
        return batch

    def keep_on_gpu(self) -> None:
        """If the features fit."""
        device = self._hardware.device
        if device.type == "cuda" and 2 * np.prod(self.shape) < GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            self.keep_on_device()

    def keep_on_device(self) -> None:
        kept = torch.empty(self.shape, dtype=self._hardware.dtype, device=self._hardware.device)
        rows = np.split(np.arange(len(kept)), range(LOADED_AT_ONCE, len(kept), LOADED_AT_ONCE))
        for part, batch in zip(kept.split(LOADED_AT_ONCE), self.batches(rows), strict=True):
            part.copy_(batch)
        self._kept = kept

    def batches(self, batches_of_rows: Iterable[np.ndarray]) -> Iterator[Tensor]:
        """On the device and in its dtype. The next batches are read meanwhile."""
        if (kept := self._kept) is not None:
            return (kept[torch.from_numpy(rows).to(kept.device)] for rows in batches_of_rows)
        return (on_device(batch, self._hardware) for batch in prefetch(self.read, batches_of_rows))
