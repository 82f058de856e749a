"""The state from which a run resumes. Snakemake does not know these files, so it never deletes them."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from captionrl.config.jobs import Run, course
from captionrl.errors import UserError
from captionrl.tensor_files import load_tensors, save_tensors
from captionrl.training.optimizer import Optimizer

FORMAT = 1
STATE = "state.safetensors"


@dataclass
class Progress:
    step: int  # The next to be taken.
    updates: int = 0
    seconds: float = 0
    log_bytes: int = 0
    validations: list[dict[str, float]] = field(default_factory=list)
    environments: list[dict[str, Any]] = field(default_factory=list)  # One for each job that worked on the run.

    def best_step(self) -> int | None:
        """Step 0 does not count: it would pass the starting model off as this method's result."""
        trained = [check for check in self.validations if check["step"] > 0]
        return int(max(trained, key=lambda check: check["score"])["step"]) if trained else None


def best_file(folder: Path, step: int | None) -> Path:
    return folder / f"best-{step}.safetensors"


def fingerprint(run: Run) -> str:
    """Of all that decides a run's course. Its length does not."""
    inputs = [
        run.reward,
        run.seed,
        run.precision,
        run.dataset.name,
        run.features.parent.name,
        run.start and run.start.name,
    ]
    settings = [*course(run.model, run.method), inputs]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def save_checkpoint(run: Run, optimizer: Optimizer, progress: Progress) -> None:
    tensors = optimizer.state_dict()
    if not all(tensor.sum().isfinite() for tensor in tensors.values()):
        raise UserError(f"By step {progress.step} the weights stopped being finite. The last checkpoint is kept.")
    save_tensors(run.folder / STATE, tensors, {"fingerprint": fingerprint(run), **asdict(progress)}, FORMAT)
    for path in (*run.folder.glob("best-*.safetensors"), *run.folder.glob("*.tmp")):
        if path != best_file(run.folder, progress.best_step()):
            path.unlink()


def adopt_shorter_run(run: Run) -> None:
    """Copy the state of the longest finished run that differs only in having fewer epochs, if this one is new."""
    if (run.folder / STATE).exists():
        return
    family = run.folder.name.rpartition("-")[0]
    for epochs in range(run.method.epochs - 1, 0, -1):
        shorter = run.folder.with_name(f"{family}-{epochs}e")
        if (shorter / "run.json").exists() and (shorter / STATE).exists():
            for name in ("validation", "tensorboard"):
                shutil.copytree(shorter / name, run.folder / name, dirs_exist_ok=True)
            for path in (shorter / "train.csv", *shorter.glob("best-*.safetensors")):
                shutil.copy(path, run.folder)
            save_tensors(run.folder / STATE, *load_tensors(shorter / STATE, FORMAT), FORMAT)
            return


def load_checkpoint(run: Run, optimizer: Optimizer) -> Progress | None:
    if not (run.folder / STATE).exists():
        return None
    tensors, header = load_tensors(run.folder / STATE, FORMAT)
    if header.pop("fingerprint") != fingerprint(run):
        raise UserError(f"{run.folder} holds a run with other settings. Give this run another folder.")
    optimizer.load_state_dict(tensors)
    return Progress(**header)
