"""Joins shards of features into one virtual HDF5 file, without copying them."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from captionrl.files import replacing


def join_shards(shards: Sequence[Path], target: Path) -> None:
    """The shards lie beside `target` and are named without their folder, so that it can be moved."""
    shapes = []
    for shard in shards:
        with h5py.File(shard, locking=False) as file:
            shapes.append({name: array.shape for name, array in file.items()})
            attributes = dict(file.attrs)
    with replacing(target) as scratch, h5py.File(scratch, "w", locking=False) as joined:
        joined.attrs.update(attributes)
        for name, first in shapes[0].items():
            ends = np.cumsum([shape[name][0] for shape in shapes]).tolist()
            layout = h5py.VirtualLayout((ends[-1], *first[1:]), np.float16)
            for shard, shape, end in zip(shards, shapes, ends, strict=True):
                layout[end - shape[name][0] : end] = h5py.VirtualSource(shard.name, name, shape[name])
            joined.create_virtual_dataset(name, layout, fillvalue=np.nan)  # A lost shard must not read as zeros.
