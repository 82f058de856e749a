"""A run's log of steps, in train.csv and for TensorBoard."""

import csv
import os
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter


class Log:
    def __init__(self, folder: Path, kept_bytes: int, step: int) -> None:
        """Whatever a killed job wrote after its last checkpoint, at `kept_bytes` and `step`, is discarded."""
        self._file = (folder / "train.csv").open("a", newline="")
        self._file.truncate(kept_bytes)
        self._needs_header = kept_bytes == 0
        self._board = SummaryWriter(folder / "tensorboard", purge_step=step + 1 if step > 0 else 0)

    def step(self, step: int, images: int, values: dict[str, float]) -> None:
        rows = csv.writer(self._file, lineterminator="\n")
        if self._needs_header:
            rows.writerow(["step", "images", *values])
            self._needs_header = False
        rows.writerow([step, images, *(f"{value:.6g}" for value in values.values())])
        if step > 0:
            for key, value in values.items():
                self._board.add_scalar(f"train/{key}", value, step)

    def validation(self, step: int, score: float) -> None:
        self._board.add_scalar("validation/reward", score, step)

    def flush(self) -> int:
        """Returns the bytes that are now safely in train.csv."""
        self._file.flush()
        os.fsync(self._file.fileno())
        return os.fstat(self._file.fileno()).st_size

    def close(self) -> None:
        self._board.close()
        self._file.close()
