"""Trains one run to its end, from its checkpoint if it has one."""

import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from filelock import FileLock, Timeout

from captionrl.config.jobs import Run
from captionrl.errors import UserError
from captionrl.files import replacing, write_json
from captionrl.hardware import Hardware, claim_hardware
from captionrl.models.saved import save_model
from captionrl.prefetch import prefetch
from captionrl.progress import progress
from captionrl.run_inputs import RunInputs, write_results
from captionrl.training.checkpoint import Progress, best_file, load_checkpoint, save_checkpoint
from captionrl.training.log import Log
from captionrl.training.provenance import environment
from captionrl.training.schedule import Schedule
from captionrl.training.setup import build_learner
from captionrl.training.validation import ValidationScore

FORMAT = 1
CHECKPOINT_SECONDS = 600  # As well as at every validation.


@contextmanager
def termination_request() -> Iterator[threading.Event]:
    """Turns SIGTERM, which SLURM sends before it pre-empts a job, into a flag that is read between steps."""
    requested = threading.Event()
    previous = signal.signal(signal.SIGTERM, lambda *_: requested.set())
    try:
        yield requested
    finally:
        signal.signal(signal.SIGTERM, previous)


class Training:
    def __init__(self, run: Run, hardware: Hardware) -> None:
        self.run = run
        self.inputs = RunInputs(run, hardware)
        dataset = self.inputs.dataset
        self.learner = build_learner(self.inputs, hardware)
        self.schedule = Schedule(len(dataset.rows("train")), run.method, run.seed)
        self.score = ValidationScore(dataset.references("val"), run.reward, self.inputs.blueprint.words)
        self.progress = load_checkpoint(run, self.learner.optimizer) or Progress(-self.learner.objective.warmup_steps)
        if self.progress.step < self.schedule.steps:
            self.progress.environments.append(environment(hardware))
        self.log = Log(run.folder, self.progress.log_bytes, self.progress.step)
        self._saved_at = time.monotonic()

    def close(self) -> None:
        self.log.close()

    def save(self) -> None:
        self.progress.log_bytes = self.log.flush()
        save_checkpoint(self.run, self.learner.optimizer, self.progress)
        self._saved_at = time.monotonic()

    def validate(self, step: int) -> float:
        captions = self.inputs.caption(self.learner.model, self.inputs.dataset.rows("val"), self.run.model.beam)
        write_results(self.run.folder / "validation" / f"{step}.json", captions)
        score, images = self.score(captions), self.schedule.images_seen(step)
        spent = {"images": images, "updates": self.progress.updates, "seconds": round(self.progress.seconds, 2)}
        self.progress.validations.append({"step": step, **spent, "score": score})
        self.log.validation(step, score)
        if self.progress.best_step() == step:
            save_model(best_file(self.run.folder, step), self.learner.optimizer.masters, self.inputs.blueprint)
        return score

    def take_steps(self, stop: threading.Event) -> None:
        schedule, state, features = self.schedule, self.progress, self.inputs.features
        if self.run.start and not state.validations:
            self.validate(0)  # Curves begin at the starting model's score.
        steps = range(state.step, schedule.steps)
        batches = prefetch(features.read, map(schedule.rows, steps))
        with progress(self.run.folder.name, total=schedule.steps, initial=max(state.step, 0), unit="step") as bar:
            for step in steps:
                started = time.perf_counter()
                logs = self.learner.step(
                    features.to_device(next(batches)), schedule.rows(step), step, schedule.epoch(step)
                )
                state.step, state.seconds = step + 1, state.seconds + time.perf_counter() - started
                state.updates += int(logs.pop("updates")) * (step >= 0)
                self.log.step(state.step, schedule.images_seen(state.step), logs)
                bar.update(step >= 0)
                if validating := schedule.validates_after(state.step):
                    bar.set_postfix(validation=f"{self.validate(state.step):.3f}", refresh=False)
                if (stopping := stop.is_set()) or validating or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                    self.save()
                if stopping:
                    raise UserError(f"Asked to stop. Saved at step {state.step}; the same command goes on from there.")

    def finish(self) -> None:
        best_step = self.progress.best_step()
        with replacing(self.run.folder / "model.safetensors") as scratch:
            shutil.copyfile(best_file(self.run.folder, best_step), scratch)
        record = {
            "format": FORMAT,
            "settings": self.run.model_dump(mode="json"),
            "best_step": best_step,
            "validations": self.progress.validations,
            "environments": self.progress.environments,
            "data": self.inputs.dataset.checksums(),
            "image_side": self.inputs.features.image_side,
        }
        write_json(self.run.folder / "run.json", record, indent=1)


def train(run: Run) -> None:
    """Leaves the best weights in model.safetensors and the run's record in run.json."""
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(run.folder / "lock", timeout=60),  # A pre-empted job may still be saving.
            claim_hardware(run.device, run.precision) as hardware,
            closing(Training(run, hardware)) as training,
            termination_request() as stop,
        ):
            training.take_steps(stop)
            training.finish()
    except Timeout as error:
        raise UserError(f"Another job is training {run.folder}.") from error
