"""The HDF5 file of features: fp16 `pooled` [images, channels] and `spatial` [images, regions, channels]."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from captionrl.errors import UserError
from captionrl.files import check_format, read_json, write_json
from captionrl.hardware import Hardware

FORMAT = 1


class FeatureWriter(AbstractContextManager["FeatureWriter"]):
    """Fills a partial file, which gets its real name only when it is whole.

    Both arrays are contiguous and allocated at the start. Writing rows then changes none of HDF5's own
    structures, so a killed job cannot corrupt them, and readers can fetch a row with one system call.
    """

    def __init__(self, target: Path, images: int, regions: int | None, channels: int) -> None:
        self._target = target
        self._partial = target.with_suffix(".part")
        self._progress = target.with_suffix(".progress")
        resuming = self._partial.exists() and self._progress.exists()
        self.done: int = read_json(self._progress) if resuming else 0
        target.parent.mkdir(parents=True, exist_ok=True)
        self._file = h5py.File(self._partial, "r+" if resuming else "w", locking=False)
        if not resuming:
            self._progress.unlink(missing_ok=True)
            self._file.attrs["format"] = FORMAT
            shapes = {"pooled": (images, channels)} | ({"spatial": (images, regions, channels)} if regions else {})
            for name, shape in shapes.items():
                self._file.create_dataset(name, shape, np.float16)[-1] = 0  # The first write allocates.

    def append(self, pooled: Tensor, spatial: Tensor) -> None:
        for name, values in (("pooled", pooled), ("spatial", spatial)):
            if name in self._file:
                half = values.half()
                if not torch.stack(half.aminmax()).isfinite().all():
                    raise UserError(f"The encoder's output does not fit fp16 near image number {self.done}.")
                self._file[name][self.done : self.done + len(half)] = half.cpu().numpy()
        self.done += len(pooled)

    def save_progress(self) -> None:
        self._file.flush()
        os.fsync(self._file.id.get_vfd_handle())
        write_json(self._progress, self.done)

    def finish(self, image_side: int) -> None:
        """`image_side` is the median longer side of the source images, which results are labelled with."""
        self._file.attrs["image_side"] = image_side
        self.save_progress()
        self._file.close()
        self._partial.replace(self._target)
        self._progress.unlink()

    def __exit__(self, *_: object) -> None:
        self._file.close()


class FeatureReader:
    """Streams rows of one array. Memory does not grow with the file."""

    def __init__(self, path: Path, array: str, images: int, hardware: Hardware) -> None:
        with h5py.File(path, locking=False) as file:
            check_format(path, file.attrs.get("format"), FORMAT)
            if array not in file:
                raise UserError(f"{path} has no {array} features. Set `spatial: true` for this model's encoder.")
            if len(file[array]) != images:
                raise UserError(f"{path} has features of {len(file[array])} images, but the data set has {images}.")
            self._shape: tuple[int, ...] = file[array].shape[1:]
            self._offset: int = file[array].id.get_offset()
            self.image_side = int(file.attrs["image_side"])
        self.channels = self._shape[-1]
        self._path = path
        self._hardware = hardware

    def read(self, rows: np.ndarray) -> Tensor:
        """fp16 on the host. Safe in any thread, and unlike h5py it holds no lock."""
        batch = torch.empty(
            len(rows), *self._shape, dtype=torch.float16, pin_memory=self._hardware.device.type == "cuda"
        )
        with self._path.open("rb", buffering=0) as file:
            for row, buffer in zip(rows.tolist(), batch.numpy(), strict=True):
                if os.preadv(file.fileno(), [buffer], self._offset + row * buffer.nbytes) != buffer.nbytes:
                    raise UserError(f"{self._path} is cut short at image number {row}. Delete it and run again.")
        return batch

    def to_device(self, batch: Tensor) -> Tensor:
        return batch.to(self._hardware.device, non_blocking=True).to(self._hardware.dtype)
