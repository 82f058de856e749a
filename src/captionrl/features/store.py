"""The HDF5 files of features: fp16 `pooled` [images, channels] and `spatial` [images, regions, channels].

Shards hold the rows, and features.h5 joins them into virtual datasets. If images differ in their number of regions,
the attribute `padded` is set, and regions that are zero in every channel are padding.
"""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from captionrl.errors import UserError
from captionrl.files import read_json, write_json

FORMAT = 1
SAVE_EVERY = 1024  # Images that a killed job may have to repeat.


class FeatureWriter(AbstractContextManager["FeatureWriter"]):
    """Fills a partial shard, which gets its real name only when it is whole.

    Both arrays are contiguous and allocated at the start. Writing rows then changes none of HDF5's own
    structures, so a killed job cannot corrupt them, and readers can fetch a row with one system call.
    """

    def __init__(self, target: Path, images: int, regions: int | None, channels: int, padded: bool = False) -> None:
        self._target = target
        self._partial = target.with_suffix(".part")
        self._progress = target.with_suffix(".progress")
        resuming = self._partial.exists() and self._progress.exists()
        self.done: int = read_json(self._progress) if resuming else 0
        target.parent.mkdir(parents=True, exist_ok=True)
        if not resuming:
            self._progress.unlink(missing_ok=True)
            with h5py.File(self._partial, "w", locking=False) as file:
                file.attrs.update(format=FORMAT, padded=padded)
                shapes = {"pooled": (images, channels)} | ({"spatial": (images, regions, channels)} if regions else {})
                for name, shape in shapes.items():
                    file.create_dataset(name, shape, np.float16)[-1] = 0  # The first write allocates.
        with h5py.File(self._partial, locking=False) as file:
            self._offsets = {name: array.id.get_offset() for name, array in file.items()}
        self._file = self._partial.open("r+b")

    def write(self, row: int, pooled: Tensor, spatial: Tensor) -> None:
        """Images from `row` on."""
        for name, offset in self._offsets.items():
            half = (pooled if name == "pooled" else spatial).half().contiguous()
            if not torch.stack(half.aminmax()).isfinite().all():
                raise UserError(f"The features of image number {row} or soon after are not finite in fp16.")
            self._file.seek(offset + row * half[0].nbytes)
            self._file.write(half.cpu().numpy().data)

    def append(self, pooled: Tensor, spatial: Tensor) -> None:
        self.write(self.done, pooled, spatial)
        self.done += len(pooled)
        if self.done % SAVE_EVERY < len(pooled):
            self._save_progress()

    def _save_progress(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        write_json(self._progress, self.done)

    def finish(self) -> None:
        self._save_progress()
        self._partial.replace(self._target)
        self._progress.unlink()

    def __exit__(self, *_: object) -> None:
        self._file.close()
